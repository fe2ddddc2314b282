"""The rendered pages: their links, their images, and their code."""

import csv
import io
from urllib.parse import unquote

import nbformat
import pandas as pd
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from srfstudy.runner.render import render_folder, render_report
from srfstudy.study import Markup, style, table_html
from srfstudy.study.narrow import narrow_png, stacked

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


def notebook(*outputs, text="", **metadata):
    cells = [
        new_markdown_cell(f"# A title\n\nWhy?\n\n## Errors\n\n{text}"),
        new_code_cell("x", outputs=list(outputs)),
    ]
    return new_notebook(cells=cells, metadata=metadata)


def report(*outputs, entry=ENTRY, **options):
    page = render_report(notebook(*outputs, **options), "a", entry, {})
    return BeautifulSoup(page, "html.parser")


def folder(out, names, text=""):
    for name in names:
        nbformat.write(notebook(text=text), out / f"{name}.ipynb")
    pages = render_folder({"notebooks": dict.fromkeys(names, ENTRY), "failures": {}}, out)
    return {name: BeautifulSoup(page, "html.parser") for name, page in pages.items()}


def links(page, selector):
    return [link["href"] for link in page.select(selector)]


def test_an_image_says_what_it_shows_and_can_be_enlarged():
    captioned, bare = (
        new_output("display_data", {"image/png": "iVBOR"}, metadata=metadata)
        for metadata in ({"image/png": {"alt": 'MSE > 1 of "SRF"'}}, {})
    )
    images = report(captioned, bare).select("label.zoom > input[type=checkbox] + img")
    assert [image["alt"] for image in images] == ['MSE > 1 of "SRF"', "A figure under “Errors”"]


def test_code_is_folded_unless_the_notebook_asks():
    assert report().select("details:not([open])")
    assert report(srfstudy={"show_code": True}).select("details[open]")
    assert not report(srfstudy={"hide_code": True}).select("details")


def test_cells_with_no_output_share_a_fold():
    executed = notebook(new_output("stream", text="1"))
    executed.cells[1:1] = [new_code_cell("a"), new_markdown_cell("Then"), new_code_cell("b")]
    executed.cells.append(new_code_cell("c"))
    page = BeautifulSoup(render_report(executed, "a", ENTRY, {}), "html.parser")
    assert [pre.text.split() for pre in page.select("details pre")] == [["a"], ["b", "x"], ["c"]]


def test_a_recorded_heading_is_the_title_and_stays_text():
    page = report(entry=ENTRY | {"heading": "<b>.csv: R&D in $ and *$*"})
    assert page.title.text == page.h1.text == "<b>.csv: R&D in $ and *$*"


def test_the_contents_lead_to_each_section_even_if_computed_or_named_alike():
    computed = new_output("display_data", {"text/markdown": "## R&D <i>"})
    page = report(computed, text="## Errors\n\n### A detail")
    assert [link.text for link in page.select(".contents a")] == ["Errors", "Errors", "R&D <i>"]
    assert links(page, ".contents a") == [f"#{heading['id']}" for heading in page("h2")]
    assert len(set(links(page, ".contents a"))) == 3


def test_the_index_and_the_links_onward_follow_the_reading_order(tmp_path):
    pages = folder(tmp_path, ["mine", "speed", "claims", "simulations", "tour"])
    order = [f"{name}.html" for name in ["tour", "simulations", "claims", "speed", "mine"]]
    assert links(pages["index.html"], ".reports li > a") == order
    assert [link for name in order for link in links(pages[name], "[rel=next]")] == order[1:]
    assert [link for name in order for link in links(pages[name], "[rel=prev]")] == order[:-1]


def test_the_index_sets_the_study_apart_from_the_tools_and_a_readers_own(tmp_path):
    index = folder(tmp_path, ["mine", "speed", "claims", "tour"])["index.html"]
    parts = {h3["id"]: links(h3.find_next("ol"), "li > a") for h3 in index("h3")}
    assert parts == {
        "study": ["tour.html", "claims.html"],
        "tools": ["speed.html"],
        "more": ["mine.html"],
    }


def downloads(frame):
    page = report(new_output("display_data", {"text/html": table_html(frame, "A caption")}))
    (link,) = page.select("figure.table a[download='a_table_1.csv']")
    text = unquote(link["href"].partition(",")[2], encoding="utf-8-sig")
    return list(csv.reader(io.StringIO(text))), page


def test_a_table_downloads_as_it_is_shown_with_merged_cells_repeated():
    rows = pd.MultiIndex.from_product([["Größe, <m>"], ["x", "y"]])
    columns = pd.MultiIndex.from_product([["MSE"], ["a", "b"]])
    cells = [[2.18e-6, Markup("1.5<br><small>[1, 2]</small>")], [-0.25, 'say "no"']]
    table, page = downloads(pd.DataFrame(cells, rows, columns))
    assert table == [
        ["", "", "MSE", "MSE"],
        ["", "", "a", "b"],
        ["Größe, <m>", "x", "2.18e-06", "1.5 [1, 2]"],
        ["Größe, <m>", "y", "-0.250", 'say "no"'],
    ]
    assert page.select_one("td .number").text == "2.18e-06"


def test_a_downloaded_label_is_not_run_as_a_formula():
    labels = ["=1+1", "@SUM(A1)", "-2+cmd|x", "+A1", "-1+1"]
    table, _ = downloads(pd.DataFrame({"label": [*labels, "-1.5e-07", "+3%"]}))
    assert [cell for (cell,) in table[1:]] == [*(f"'{each}" for each in labels), "-1.5e-07", "+3%"]


def test_a_phone_gets_the_panels_of_a_wide_figure_stacked_and_named():
    wide, panels = style.figure(1, 3, sharey=True)
    for panel in panels:
        panel.barh(["SRF-II", "Mean"], [1, 2], label="Error")
    wide.legend(loc="outside upper right")
    narrow = stacked(wide)
    assert len(narrow.legends) == len(wide.legends) == 1
    narrow.draw_without_rendering()
    tops = [panel.get_position().y1 for panel in narrow.axes]
    assert tops[0] > tops[1] > tops[2]
    assert [len(panel.get_yticklabels()) for panel in narrow.axes] == [2, 2, 2]
    assert [len(panel.get_yticklabels()) for panel in wide.axes] == [2, 0, 0]

    metadata = {"image/png": {"narrow": narrow_png(wide)}}
    page = report(new_output("display_data", {"image/png": "iVBOR"}, metadata=metadata))
    assert page.select(".figure.narrow:has(img[src^='data:image/png;base64,iVBOR']) + .figure")
    wide.colorbar(panels[0].imshow([[1]]))
    assert stacked(wide) is None


def test_a_phone_gets_no_form_whose_labels_overprint():
    wide, panel = style.figure()
    panel.set_xticks(range(6), list("abcdef"))
    assert narrow_png(wide)
    panel.set_xticks(range(6), ["Feature machine"] * 6)
    assert not narrow_png(wide)

    wide, panel = style.figure()
    for place in (0.1, 0.3):
        panel.text(place, 0.5, "0.44 (4 failed)")
    assert not narrow_png(wide)


def test_a_phone_keeps_long_titles_shared_labels_and_a_legend_from_a_spare_panel():
    wide, (first, second, spare) = style.figure(1, 3, sharey=True)
    lines = first.plot([[1, 2], [3, 4]])
    first.set_ylabel("Error")
    second.set_title("A title that is a good deal longer than the screen of a phone is wide")
    spare.axis("off")
    spare.legend(lines, ["A label that takes over half of the width"] * 2, title="Bandwidth")
    narrow = stacked(wide)
    assert [panel.get_ylabel() for panel in narrow.axes] == ["Error", "Error"]
    assert [legend.get_title().get_text() for legend in narrow.legends] == ["Bandwidth"]
    assert narrow_png(wide)


def test_a_named_report_is_linked_only_if_the_run_has_it(tmp_path):
    pages = folder(tmp_path, ["tour", "speed"], text="See `speed`, `tour` and `claims`.")
    assert links(pages["tour.html"], "main p a") == ["speed.html"]
    assert not report(text="See `speed`.").select("main p a, .onward")


def test_the_index_opens_with_the_findings_and_says_how_to_use_the_methods(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "findings.md").write_text("- **It holds.** See `claims`.")
    index = folder(tmp_path, ["claims"])["index.html"]
    assert len(index.main.text.partition("It holds.")[0].split()) < 80  # With the preview note.
    assert links(index, ".findings a") == ["claims.html"]
    assert "pip install" in index.text
    assert "n_directions" in index.text
