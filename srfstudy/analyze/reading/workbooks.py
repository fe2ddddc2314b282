"""A workbook's sheet as rows of cells.

calamine reads the values. What it leaves out, such as hidden rows, is taken from an xlsx's XML.
"""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from srfstudy.analyze.reading.cells import HEADER_ROWS, MAX_CELLS, Grid, check_size
from srfstudy.analyze.reading.text import UNSAVED, Cell, Percent, count_named, to_cell
from srfstudy.analyze.request import Request, TableError, option, quote

_TRUE = {"1", "true"}


def read_workbook(path: Path, request: Request, wanted: list[str]) -> Grid:
    """The sheet that is asked for, or the first visible one with most of the `wanted` columns."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(n_bytes=sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(path) as book:
        names = ", ".join(map(quote, book.sheet_names))
        if request.sheet and request.sheet not in book.sheet_names:
            raise TableError(f"it has no sheet {quote(request.sheet)}. Its sheets are {names}.")
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        titles, most = visible or [sheet.name for sheet in sheets], -2
        for title in [request.sheet] if request.sheet else titles:
            grid = Grid(request)
            if len(book.sheet_names) > 1 and not request.sheet:
                grid.notes.add(f"Sheet {quote(title)} is read, of {names}: see {option('sheet')}.")
            _read_sheet(grid, path, book, title)
            fit = max((count_named(row, wanted) for _, row in grid.rows[:HEADER_ROWS]), default=-1)
            if fit > most:
                best, most = grid, fit
            if most == len(wanted):
                break
    return best


def _read_sheet(grid: Grid, path: Path, book: CalamineWorkbook, title: str) -> None:
    is_xml = path.suffix.lower() in {".xlsx", ".xlsm"}
    special, hidden = _markup(grid, path, title) if is_xml else ({}, set())
    sheet = book.get_sheet_by_name(title)
    check_size(n_cells=sheet.total_height * sheet.total_width)
    rows = [list(map(to_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (i, j), cell in special.items():
        if i < len(rows) and j < len(rows[i]):
            rows[i][j] = cell
    for (top, place), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if place < len(row) and row.count("") < len(row):
                row[place] = rows[top][place]
                grid.notes.add("A cell that is merged over several rows gives its value to each.")
    grid.fill(rows)
    if n_hidden := sum(number - 1 in hidden for number, _ in grid.rows):
        grid.notes.add(f"Rows that are hidden or filtered out are read too: {n_hidden:,}.")


def _markup(grid: Grid, path: Path, title: str) -> tuple[dict[tuple[int, int], Cell], set[int]]:
    """The cells that are more than a value, by row and column from 0, and the hidden rows."""
    special: dict[tuple[int, int], Cell] = {}
    hidden, formulas = set(), {}
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        if any(part.get("date1904") in _TRUE for part in book):
            grid.day_zero = "1904-01-01"
        percents, i, width = _percent_styles(archive), -1, 0
        for _, row in ElementTree.iterparse(archive.open(_member(archive, book, title))):
            if not row.tag.endswith("}row"):
                continue
            i, j, namespace = int(row.get("r", i + 2)) - 1, -1, row.tag.removesuffix("row")
            if row.get("hidden") in _TRUE:
                hidden.add(i)
            for cell in row:
                j = _place(cell.get("r", "")) if cell.get("r") else j + 1
                kind, value = cell.get("t", "n"), cell.findtext(f"{namespace}v") or ""
                width = max(width, j + 1) if len(cell) else width
                # calamine fills the whole rectangle, up to the farthest cell.
                if len(cell) and (i + 1) * width > MAX_CELLS:
                    raise TableError(
                        f"cell {cell.get('r')} takes sheet {quote(title)} over the limit of "
                        f"{MAX_CELLS:,} cells. Clear it, or save a part of the sheet."
                    )
                if kind != "str" and cell.find(f"{namespace}f") is not None:
                    formulas[i, j] = value
                if value and kind == "e":
                    special[i, j] = value
                elif value and kind == "n" and cell.get("s") in percents:
                    special[i, j] = Percent(value)
            row.clear()
    # A program that cannot calculate writes nothing or zeros, and asks for a calculation.
    is_due = any(part.get("fullCalcOnLoad") in _TRUE for part in book)
    are_zeros = is_due and set(formulas.values()) == {"0"}
    special |= {place: UNSAVED for place, value in formulas.items() if are_zeros or not value}
    return special, hidden


def _member(archive: zipfile.ZipFile, book: ElementTree.Element, title: str) -> str:
    """The name in the archive of a sheet's XML."""
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == title)
    key = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _percent_styles(archive: zipfile.ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {"9", "10"}  # The standard's own 0% and 0.00%.
    for form in styles.iterfind("{*}numFmts/*"):
        if "%" in re.sub(r'"[^"]*"|\\.', "", form.attrib["formatCode"]):
            formats.add(form.attrib["numFmtId"])
    listed = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {str(i) for i, style in listed if style.get("numFmtId") in formats}


def _place(reference: str) -> int:
    """The column, from 0, of a cell such as AB12."""
    letters = reversed(reference.rstrip("0123456789"))
    return sum((ord(letter) - ord("@")) * 26**i for i, letter in enumerate(letters)) - 1
