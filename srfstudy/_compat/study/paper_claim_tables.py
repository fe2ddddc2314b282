"""The verdicts as HTML, Markdown and LaTeX."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from srfstudy.study.paper.claims import OUR_CHECK
from srfstudy.study.paper.tables import listing, span
from srfstudy.study.paper.verdicts import FAILS, HOLDS, NOT_RUN, UNDECIDED
from srfstudy.study.run import PREVIEW, Markup, Run, number, table_html

CSS_CLASSES = {HOLDS: "holds", FAILS: "fails", UNDECIDED: "undecided", NOT_RUN: "not-run"}
WIDEST_INTERVAL = 1e4  # Two or three replications give bounds such as 1e-90.
READING_NAMES = {"in_sample_verdict": "in-sample SRF-II", "variance_verdict": "noise variance 0.1"}


def _needed(row: Any) -> str:
    if row.needs_above == 0:
        return f"below {row.needs_below:.3g}"
    if np.isinf(row.needs_below):
        return f"above {row.needs_above:.3g}"
    return f"{row.needs_above:.3g} to {row.needs_below:.3g}"


def _interval(row: Any) -> str:
    if pd.isna(row.ratio):
        return ""
    return span(row.low, row.high) if row.high < WIDEST_INTERVAL * row.low else "[too wide to tell]"


def _second_opinions(row: Any) -> list[str]:
    opinions = {name: getattr(row, column) for column, name in READING_NAMES.items()}
    return [f"{name}: {v}" for name, v in opinions.items() if v and v != row.verdict]


def _badge(verdict: str) -> str:
    return f'<span class="verdict {CSS_CLASSES[verdict]}">{verdict}</span>'


def plain_table(judged: pd.DataFrame) -> pd.DataFrame:
    """The claims as text."""
    return pd.DataFrame(
        {
            "Claim": row.statement,
            "Where": row.where,
            "Its own tables": row.own_tables,
            "Deciding ratio": row.comparison,
            "Needs": _needed(row),
            "Paper": number(row.published) if pd.notna(row.published) else "",
            "Ours": f"{number(row.ratio)} {_interval(row)}" if pd.notna(row.ratio) else "",
            "Verdict": "; ".join([row.verdict, *_second_opinions(row)]),
        }
        for row in judged.itertuples()
    )


def display_table(judged: pd.DataFrame) -> pd.DataFrame:
    """The claims with coloured verdicts, and the details in small type."""

    def over(main: str, *details: str) -> Markup:
        return Markup(main + "".join(f"<br><small>{escape(d)}</small>" for d in details if d))

    table = pd.DataFrame(
        {
            "Claim": over(escape(row.statement), row.where if row.where != OUR_CHECK else ""),
            "Its own tables": row.own_tables,
            "Deciding ratio": over(escape(row.comparison), f"needs {_needed(row)}"),
            "Paper": Markup(f'<span class="published">{number(row.published)}</span>'),
            "Ours": over(number(row.ratio), _interval(row)),
            "Verdict": over(
                _badge(row.verdict),
                f"{row.n_alike} of {row.n_comparisons} ratios" * (row.n_comparisons > 1),
                *_second_opinions(row),
            ),
        }
        for row in judged.itertuples()
    )
    ours = (judged["where"] == OUR_CHECK).all()
    return table.drop(columns=["Its own tables", "Paper"]) if ours else table


def tally(judged: pd.DataFrame) -> str:
    """The count of each verdict among the paper's claims."""
    papers = judged[judged["where"] != OUR_CHECK]
    counts = papers["verdict"].value_counts()
    parts = [f'"{verdict}" for {counts[verdict]}' for verdict in CSS_CLASSES if verdict in counts]
    contradicted = papers["own_tables"].str.startswith("contradict").sum()
    return (
        f"Of the paper's {len(papers)} checkable claims, the verdict is {listing(parts)}. "
        f"Its own tables contradict {contradicted} of them in at least one cell."
    )


def caveats(judged: pd.DataFrame) -> pd.DataFrame:
    """Each way in which our reading could cause a difference, with the claims that it touches."""
    groups = judged[judged["caveat"] != ""].groupby("caveat", sort=False)["where"]
    return pd.DataFrame(
        {"Our reading": caveat, "Touches the claims of": "; ".join(where.unique())}
        for caveat, where in groups
    )


def markdown(table: pd.DataFrame) -> str:
    """A table of text as Markdown."""
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def latex(table: pd.DataFrame) -> str:
    """A table of text as a LaTeX ``longtable``, which also needs ``booktabs``."""
    widths = [0.22, 0.08, 0.08, 0.15, 0.06, 0.05, 0.09, 0.1]
    styled = table.style.hide().format(escape="latex")
    columns = "".join(f"p{{{width}\\linewidth}}" for width in widths)
    text = styled.to_latex(column_format=columns, environment="longtable", hrules=True)
    return text.replace("\N{NO-BREAK SPACE}", " ")


def write_files(run: Run, judged: pd.DataFrame, origin: str, *, preview: bool) -> None:
    """Write the whole table as Markdown and LaTeX, and its headlines for the README and index."""
    table, headlines = plain_table(judged), judged[judged["headline"]]
    run.write(markdown(table), "claims.md")
    run.write(latex(table), "claims.tex")
    short = plain_table(headlines)[["Claim", "Where", "Verdict"]]
    run.write(f"{tally(judged)}\n\n{markdown(short)}", "headlines.md")
    run.write(
        "<h2>Which of the paper's findings hold?</h2>"
        + f'<div class="note">{PREVIEW}</div>' * preview
        + f"<p>{escape(tally(judged))} These are the main ones, from {escape(origin)}; "
        + '<a href="claims.html">the claims report</a> has them all, and the rule.</p>'
        + table_html(display_table(headlines), "Main claims of the paper, and checks it omits."),
        "summary.html",
    )
