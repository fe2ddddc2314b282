"""The rendered pages: their links, their images, and their code."""

from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from srfstudy.runner.render import render_index, render_report

ENTRY = {
    "title": "A title",
    "question": "Why?",
    "profile": "quick",
    "parameters": {},
    "versions": {"srfstudy": "1"},
    "commit": None,
    "uncommitted_changes": False,
    "hardware": {"processor": "A chip", "cores": 2},
    "seconds": 1,
    "finished": "2026-01-01",
    "files": [],
}


def report(*outputs, **metadata):
    cells = [new_markdown_cell("# A title\n## Errors"), new_code_cell("x", outputs=list(outputs))]
    notebook = new_notebook(cells=cells, metadata=metadata)
    return BeautifulSoup(render_report(notebook, "a", ENTRY, in_index=True), "html.parser")


def index(names, summary=""):
    entries = {name: ENTRY | {"files": [f"{name}.html", f"results/{name}.csv"]} for name in names}
    page = render_index({"notebooks": entries, "failures": {}}, summary)
    return BeautifulSoup(page, "html.parser")


def test_an_image_says_what_it_shows_and_can_be_enlarged():
    captioned, bare = (
        new_output("display_data", {"image/png": "iVBOR"}, metadata=metadata)
        for metadata in ({"image/png": {"alt": 'MSE > 1 of "SRF"'}}, {})
    )
    images = report(captioned, bare).select("label.zoom > input[type=checkbox] + img")
    assert [image["alt"] for image in images] == ['MSE > 1 of "SRF"', "A figure under “Errors”"]


def test_code_is_folded_unless_the_notebook_asks():
    assert not report().select("details[open]")
    assert report(srfstudy={"show_code": True}).select("details[open]")


def test_the_summarys_links_work_from_the_index_or_become_text():
    targets = ["../claims.html#a", "claims.html", "claims.csv", "../absent.html", "https://a.org"]
    summary = "".join(f'<a href="{target}">{i}</a>' for i, target in enumerate(targets))
    section = index(["claims"], summary).select_one(".summary")
    assert section.text.strip() == "01234"
    links = [link["href"] for link in section("a")]
    assert links == ["claims.html#a", "claims.html", "results/claims.csv", "https://a.org"]


def test_the_index_lists_every_report_in_reading_order():
    links = index(["mine", "simulations", "claims", "tour"]).select(".reports li > a")
    assert [a["href"] for a in links] == [
        f"{name}.html" for name in ["tour", "claims", "simulations", "mine"]
    ]
