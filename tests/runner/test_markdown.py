import html
import re

import pytest

from srfstudy.runner.markdown import PageText, formula

prose, computed_text = PageText().prose, PageText().computed


def shown(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", str(markup))).strip()


def test_formulas_in_prose_become_mathml():
    page = prose("Let $a_1 * b_1 * c$ be `$code$` and \\$5.\n\n$$\nx\n- y\n$$")
    assert re.findall(r'display="(\w+)"', page) == ["inline", "block"]
    assert "<code>$code$</code> and $5" in page
    assert "<em>" not in page
    assert "<li>" not in page


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"\arg\min_x", "arg\N{NO-BREAK SPACE}minx"),
        (r"\operatorname*{argmax}_x", "argmaxx"),
        (r"\mathbb E", "\N{MATHEMATICAL DOUBLE-STRUCK CAPITAL E}"),
        (r"w \sim \tilde x", "w\N{TILDE OPERATOR}x~"),
    ],
)
def test_latex_that_the_converter_gets_wrong_is_put_right(latex, expected):
    assert shown(formula(latex)) == expected


def test_aligned_equations_are_rows_of_a_table():
    assert formula(r"\begin{aligned} a &= b \\ c &= d \end{aligned}").count("<mtr>") == 2


@pytest.mark.parametrize("latex", [r"\nosuchcommand x", r"\left( x", "a & b"])
def test_a_formula_is_never_shown_as_raw_latex(latex):
    with pytest.raises(ValueError, match="cannot typeset"):
        formula(latex)


@pytest.mark.parametrize(
    "text",
    [
        "from $5 to $6",
        "a <b>bold</b> & name",
        "<script>alert(1)</script>",
        "![x](https://example.org/x.png)",
    ],
)
def test_a_users_text_in_an_output_stays_text(text):
    page = computed_text(text)
    assert shown(page) == text
    assert set(re.findall(r"<(\w+)", page)) == {"p"}


def test_an_output_keeps_its_emphasis_and_escapes():
    assert computed_text(r"**a** \*b\* &lt;").strip() == "<p><strong>a</strong> *b* &lt;</p>"
