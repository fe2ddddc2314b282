"""Markdown as HTML that needs no script: formulas become MathML."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import mistune
from latex2mathml.converter import convert
from markupsafe import Markup

# LaTeX that latex2mathml gets wrong without an error, and an equivalent that it gets right.
_REWRITES = {
    r"\\arg\s*\\(min|max)(?![a-zA-Z])": r"\\operatorname{arg" "\N{NO-BREAK SPACE}" r"\1}",
    r"\\arg(?![a-zA-Z])": r"\\operatorname{arg}",
    r"\\(begin|end)\{aligned\}": r"\\\1{align*}",
    r"\\(mathbb|mathcal|mathbf)\s+(\w)": r"\\\1{\2}",
    r"(\\(?:log|ln|exp|sin|cos|tanh?))\s+(?=\w)": r"\1\\,",
}
# MathML that browsers space wrongly: \sim, a minus sign after one of "([=,", bars, and names.
_SPACING = {
    r"<m[io]>(~|&#x0007E;)</m[io]>": "<mo>&#x223C;</mo>",
    r"(&#x000(?:28|5B|3D|2C);</mo>)<mo>(?=&#x02212;)": r'\1<mo form="prefix">',
    r'<mo stretchy="false">(?=&#x0007C;)': '<mo stretchy="false" lspace="0" rspace="0">',
    r"<mo>(?=[A-Za-z]{2})": '<mo lspace="0.1em" rspace="0.1em">',
}


def formula(latex: str, *, display: str = "inline") -> str:
    """MathML for a formula; ValueError if a part of it would be shown as raw LaTeX."""
    try:
        mathml = convert(_substitute(_REWRITES, latex), display=display)
    except Exception as error:  # its errors have no common base
        raise ValueError(f"cannot typeset ${latex}$ ({type(error).__name__})") from error
    if raw := re.search(r">(\\[a-zA-Z]+|&)<", mathml):
        raise ValueError(f"cannot typeset {raw[1]} in ${latex}$")
    return _substitute(_SPACING, mathml)


def _substitute(rules: dict[str, str], text: str) -> str:
    for pattern, replacement in rules.items():
        text = re.sub(pattern, replacement, text)
    return text


@dataclass
class PageText:
    """Renders the Markdown of one page, links the `reports` that it names, and notes headings."""

    reports: Collection[str] = ()
    headings: dict[str, tuple[int, str]] = field(default_factory=dict)  # By anchor.

    def prose(self, source: str) -> Markup:
        """A Markdown cell, which the notebook's author wrote: it may hold formulas and HTML."""
        renderer = _ProseRenderer(self, escape=False)
        return Markup(mistune.create_markdown(renderer=renderer, plugins=["table", "math"])(source))

    def computed(self, source: str) -> Markup:
        """A Markdown output, which may quote a user's table: dollars and tags stay text."""
        return Markup(mistune.create_markdown(renderer=_Renderer(self), plugins=["table"])(source))


class _Renderer(mistune.HTMLRenderer):
    def __init__(self, page: PageText, *, escape: bool = True) -> None:
        super().__init__(escape=escape)
        self.page = page

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        title = Markup(text).striptags()
        anchor = "-".join(re.findall(r"\w+", title.lower()))
        while not anchor or anchor in self.page.headings:
            anchor += "_"
        self.page.headings[anchor] = level, title
        link = f'<a class="anchor" href="#{anchor}" aria-label="Link to this section"></a>'
        return super().heading(text + link, level, id=anchor)

    def text(self, text: str) -> str:
        return mistune.safe_entity(text)

    def codespan(self, text: str) -> str:
        code = super().codespan(text)
        return self.link(code, f"{quote(text)}.html") if text in self.page.reports else code

    def table(self, text: str) -> str:
        return f"<div><table>{text}</table></div>"

    def image(self, text: str, url: str, title: Any = None) -> str:
        return f"![{text}]({mistune.escape(url)})"


class _ProseRenderer(_Renderer):
    image = mistune.HTMLRenderer.image

    def inline_math(self, body: str) -> str:
        return formula(body)

    def block_math(self, body: str) -> str:
        return f'<span class="formula">{formula(body, display="block")}</span>'
