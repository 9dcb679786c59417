"""Finds the formulas of an .xlsx sheet that were never calculated. The library that reads the cells cannot tell."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

NUMBER_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
"""A cell's attributes, and the value that is stored after its formula."""


def _sheet_part(book: zipfile.ZipFile, sheet: str) -> str:
    listed = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    (entry,) = (entry for entry in listed if entry.get("name") == sheet)
    (link,) = (value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    (target,) = (item.attrib["Target"] for item in links if item.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def uncalculated_cells(path: Path, sheet: str) -> dict[int, str]:
    """Return, by the place of its column, the address of the last formula that has no stored value.

    A program that writes a formula leaves its value out, or stores 0 and asks for everything to be calculated.
    """
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as book:
        if "xl/workbook.xml" not in book.namelist():
            return {}
        is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', book.read("xl/workbook.xml")) is not None
        markup = book.read(_sheet_part(book, sheet))
    formulas = NUMBER_FORMULA.findall(markup) if re.search(rb"[<:]f[ >/]", markup) else []
    are_all_zero = is_stale and all(value in (b"", b"0") for _, value in formulas)
    cells = {}
    for attributes, value in formulas:
        address = re.search(rb'\br="(([A-Z]+)\d+)"', attributes)
        if address and (are_all_zero or not value) and b't="str"' not in attributes:
            place = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(address[2])))
            cells[place - 1] = address[1].decode()
    return cells
