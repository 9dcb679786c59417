"""A few rows of each piece that stand for all of it, so that a column of any length can be judged as a whole.

A sample has a row for each different label, and for each form of number or date. Whatever is inferred from the joined
samples, or refused in them, therefore depends neither on the order of the rows nor on where the pieces end.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.arrays import Bools, Ints
from enetcli.errors import InputError
from enetcli.files.cells import Cells, Piece
from enetcli.files.distinct import EXACT_INTEGERS, as_numpy, distinct, matches
from enetcli.files.labels import id_forms, levels, stored_integers
from enetcli.files.numerals import PROBE_ROWS, plain_column
from enetcli.files.parquet import TEXT_TYPES, value_type
from enetcli.files.reading import Reading
from enetcli.files.values import FLOAT_TYPES, numbers

MOST_TEXTS = 2000
"""Of more different numbers or dates than this, only this many are kept besides one of each form."""
ROWS_A_PLAIN_ROW = 500
TRAITS = (
    r"\D*0\d.*",
    r".*[1-9].*",
    r".*[.,]\d*[1-9].*",
    r"(1[3-9]|[23]\d)[/.-].*",
    r"\d\d?[/.-] ?(1[3-9]|[23]\d)[/.-].*",
)
"""What matters in a number or a date, besides where its digits stand: a leading 0, being 0, being whole, and a day."""


def with_count_hint(pieces: Iterator[Piece]) -> tuple[bool, Iterator[Piece]]:
    """Return whether there are several pieces, and the pieces."""
    first = list(islice(pieces, 2))
    return len(first) > 1, chain((first.pop(0) for _ in range(len(first))), pieces)


def _first(mask: Bools, count: int = 1) -> Ints:
    early = np.flatnonzero(mask[:MOST_TEXTS])
    return (early if len(early) >= count else np.flatnonzero(mask))[:count]


def _first_of_each(codes: Ints, count: int) -> Ints:
    found, places = np.unique(codes[:MOST_TEXTS], return_index=True)
    if len(found) < count:
        places = np.zeros(count, np.intp)
        places[codes[::-1]] = np.arange(len(codes))[::-1]
    return places


def _plain_rows(cells: Cells, name: str) -> tuple[Ints, Ints] | None:
    if (plain := plain_column(cells, name)) is None:
        return None
    x, column = plain.values, cells.table.column(name)
    fractions, is_known = _first(np.floor(x) < x, PROBE_ROWS), ~np.isnan(x)
    rows = [_first(is_known), np.arange(len(x) // ROWS_A_PLAIN_ROW), _first((sizes := np.abs(x)) > 0), fractions]
    if not len(fractions):
        is_padded = as_numpy(pc.starts_with(column, "0").fill_null(False)) & (sizes > 0)
        rows += [_first(is_padded), _first(sizes >= EXACT_INTEGERS)]
    places = np.concatenate(rows)
    return places, np.where(np.arange(len(places)) == 0, is_known.sum(), 0)


def _text_rows(cells: Cells, name: str, is_label: bool) -> tuple[Ints, Ints]:
    column = distinct(cells, name)
    codes, count = column.codes, len(column.texts)
    if count > MOST_TEXTS and not is_label:
        shapes = pc.replace_substring_regex(column.texts, r"\d", "9").dictionary_encode().indices
        form = as_numpy(shapes).astype(np.int64)
        for trait in TRAITS:
            form = 2 * form + matches(column.texts, trait)
        form[:MOST_TEXTS] = -1 - np.arange(MOST_TEXTS)
        forms, form = np.unique(form, return_inverse=True)
        codes, count = form[codes], len(forms)
    return _first_of_each(codes, count), np.bincount(codes, minlength=count)


def _id_rows(cells: Cells, name: str) -> Ints:
    """Return a row with a value and, for each form of id, a row that is not of that form, if there are such rows."""
    if stored_integers(cells, name) is not None:
        return np.zeros(1, np.intp)
    column = distinct(cells, name)
    rows = [_first((~column.missing & ~mask)[column.codes]) for mask in (column.missing, *id_forms(column))]
    return np.concatenate(rows)


def sample_of(cells: Cells, names: Sequence[str], labels: Collection[str], ids: Collection[str] = ()) -> Cells:
    """Return the sample of some columns. Every value is kept of those used as `labels`, and few of the `ids`."""
    cells.refuse_strays()
    types = dict(zip(cells.table.schema.names, cells.table.schema.types, strict=True))
    chosen: dict[str, tuple[Ints, Ints]] = {}
    for name in names if len(cells) else ():
        is_text = value_type(types[name]).id in TEXT_TYPES
        if name in ids and (is_text or types[name].id in FLOAT_TYPES):
            chosen[name] = (rows := _id_rows(cells, name)), np.ones(len(rows), np.int64)
        elif is_text or (name in labels and types[name].id in FLOAT_TYPES):
            plain = None if name in labels else cells.once(_plain_rows, name)
            chosen[name] = plain or _text_rows(cells, name, name in labels)
    rows = np.unique(np.concatenate([np.zeros(min(len(cells), 1), np.intp), *(rows for rows, _ in chosen.values())]))
    counts = {name: np.bincount(np.searchsorted(rows, own), count, len(rows)) for name, (own, count) in chosen.items()}
    table = cells.table.select(list(names)).take(rows)
    table = table.cast(pa.schema([(name, value_type(types[name])) for name in names]))
    return replace(cells, table=table, rows=cells.rows[rows], row_counts=counts)


def joined_samples(samples: Sequence[Cells]) -> Cells:
    try:
        table = pa.concat_tables([sample.table for sample in samples], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"The files of {samples[0].origin} disagree on a column's type: {error}.\nWrite them with one schema."
        ) from error
    counts = {
        name: np.concatenate([sample.row_counts.get(name, np.zeros(len(sample))) for sample in samples])
        for name in {name for sample in samples for name in sample.row_counts}
    }
    return replace(samples[0], table=table, rows=np.concatenate([sample.rows for sample in samples]), row_counts=counts)


def refuse_inconsistent(samples: Sequence[Cells], readings: Mapping[str, Reading], labels: Collection[str]) -> None:
    """Raise what reading all the pieces as one would raise, such as a change of currency or of letter case."""
    sample = joined_samples(samples)
    for name in sorted(sample.row_counts):
        if name in labels:
            levels(sample, name, readings[name])
        else:
            numbers(sample, name, readings[name])
