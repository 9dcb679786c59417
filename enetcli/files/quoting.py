"""Other ways of quoting a text file's fields, turned into the standard one, so that one parser serves for all."""

import re
from collections.abc import Sequence

BARE_NA = "\0"
"""Stands for an NA that had no quotes, which the standard library's parser could not tell from one that had."""
QUOTED = r'"(?:[^"]|"")*+"'
R_WORDS = r"NA|NaN|Inf|TRUE|FALSE"


def _field(pattern: str, delimiter: str) -> re.Pattern[str]:
    """Return a pattern for a whole field, as group 1. It passes over the fields in double quotes."""
    edge, padding = re.escape(delimiter), "" if delimiter == " " else " *"
    return re.compile(rf"(?:^|(?<={edge})){padding}(?:{QUOTED}|({pattern}){padding}(?={edge}|$))", re.MULTILINE)


def _without_backslashes(line: str, delimiter: str) -> str:
    """R's write.table puts a backslash before a quote. A line that is well-formed as it stands is left alone."""
    field = rf' *{QUOTED} *|[^"{re.escape(delimiter)}]*'
    row = re.compile(rf"(?:(?:{field}){re.escape(delimiter)})*+(?:{field})")
    doubled = line.replace('\\"', '""')
    return doubled if not row.fullmatch(line) and row.fullmatch(doubled) else line


def _double_quoted(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0]
    return '"' + re.sub(r"['\\]'", "'", match[1][1:-1]).replace('"', '""') + '"'


def with_standard_quotes(text: str, delimiter: str) -> str:
    """Return whole lines with fields in single quotes, and quotes after backslashes, written as CSV writes them."""
    if delimiter == " ":
        text = text.replace("\t", " ")
    if "\\" in text and '\\"' in text:
        text = "\n".join(_without_backslashes(line, delimiter) if '\\"' in line else line for line in text.split("\n"))
    if "'" in text and (text[0] == "'" or any(f"{before}'" in text for before in (delimiter, f"{delimiter} ", "\n"))):
        text = _field(r"'(?:\\'|''|[^'\n])*'", delimiter).sub(_double_quoted, text)
    return text


def quotes_all_text(lines: Sequence[str], delimiter: str) -> bool:
    """Return whether a table, from its header on, is written as R writes one: then an NA with no quotes is missing."""
    body, edge = "".join(lines[1:]), re.escape(delimiter)
    needlessly_quoted = re.compile(rf'(^|{edge})"[^"{edge}\n]+"({edge}|$)')
    if not any('"' in line and needlessly_quoted.search(line) for line in lines):
        return False
    bare_words = filter(None, _field(rf"[^\W\d_][^{edge}\n]*", delimiter).findall(body))
    return all(re.fullmatch(R_WORDS, word.strip()) for word in bare_words)


def with_bare_na_marked(text: str, delimiter: str) -> str:
    return _field("NA", delimiter).sub(lambda match: BARE_NA if match[1] else match[0], text)
