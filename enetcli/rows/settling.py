"""Parts each piece of the data into development and test rows, and settles the schema from all the former."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from enetcli.errors import InputError
from enetcli.files import Cells, Piece, Source
from enetcli.files.conditions import ConditionTexts
from enetcli.files.samples import joined_samples, sample_of, with_count_hint
from enetcli.rows.columns import match_columns
from enetcli.rows.mistakes import conditions_of, refuse_misspelt_conditions
from enetcli.rows.schema import ColumnUses, Schema
from enetcli.rows.split import Splitter
from enetcli.spec import Spec
from enetcli.workers import Workers

MOST_HELD_CELLS = 1 << 26
"""Pieces are kept once they are read, up to this many cells. Any others are read again after the schema is settled."""


class SplitCells(NamedTuple):
    development: Cells
    reserved: Cells
    file_rows: int
    texts: list[ConditionTexts]
    """One for each of the spec's conditions, if they are to be checked."""


def split_piece(piece: Piece, splitter: Splitter, with_texts: bool = False) -> SplitCells:
    raw = piece.read()
    texts = [ConditionTexts.of(raw, condition) for condition in conditions_of(splitter.spec).values() if with_texts]
    cells = splitter.filtered(raw)
    is_reserved = splitter.is_reserved(cells)
    return SplitCells(cells.take(~is_reserved), cells.take(is_reserved), piece.rows, texts)


def no_rows(spec: Spec, source: Source) -> InputError:
    causes = [text for text, applies in (("data.filter", spec.data.filter), ("test", spec.test)) if applies]
    remedy = f"Check that {' and '.join(causes)} leave some." if causes else "Check the file, and its weights."
    return InputError(f"{spec.where('data')}: {source.name} has no development rows with any weight.\n{remedy}")


def _schema_of_one(split: SplitCells, uses: ColumnUses, is_only_piece: bool) -> Schema | None:
    """Return the schema, if the piece has development rows, and no other piece's values could change it."""
    cells = split.development
    return Schema.infer(cells, uses) if len(cells) and (is_only_piece or uses.are_typed_by_file(cells)) else None


def _sample(piece: Piece | SplitCells, splitter: Splitter, uses: ColumnUses) -> Cells:
    cells = (piece if isinstance(piece, SplitCells) else split_piece(piece, splitter)).development
    return sample_of(cells, uses.names, uses.labels, uses.ids)


def settle_schema(
    workers: Workers, splitter: Splitter, source: Source, is_new: bool
) -> tuple[Schema, bool, Iterator[Piece | SplitCells]]:
    """Return the schema, whether there are several pieces, and every piece, read or not."""
    spec = splitter.spec
    uses = ColumnUses.of(spec, match_columns(spec, source))
    columns = splitter.columns(uses.predictors)
    are_several, pieces = with_count_hint(source.pieces(columns))
    first = next(pieces)
    held, cell_count = workers.hold(split_piece, [(first, splitter, is_new)]), first.rows * len(columns)
    may_settle = not are_several or source.has_one_schema
    if may_settle and (schema := workers.map(_schema_of_one, [(held[0], uses, not are_several)])[0]):
        return schema, are_several, chain(held, pieces)
    held += workers.hold(
        split_piece, ((piece, splitter, is_new) for piece in islice(pieces, MOST_HELD_CELLS // max(1, cell_count)))
    )
    samples = workers.map(_sample, ((piece, splitter, uses) for piece in chain(held, pieces)))
    unheld = islice(source.pieces(columns), len(held), None) if len(samples) > len(held) else iter(())
    if len(sample := joined_samples(samples)):
        return Schema.infer(sample, uses), are_several, chain(held, unheld)
    held += workers.hold(split_piece, ((piece, splitter, is_new) for piece in unheld))
    refuse_misspelt_conditions(spec, workers.map(getattr, [(split, "texts") for split in held]), source.name)
    raise no_rows(spec, source)
