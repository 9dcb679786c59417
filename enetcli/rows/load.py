"""Reads a spec's data into development rows or test rows. Column types come from development rows alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from enetcli.arrays import Keys
from enetcli.errors import InputError
from enetcli.files import Cells, Piece, Source, canonical_label, keys, levels
from enetcli.files.conditions import ConditionTexts
from enetcli.fitting.memory import bytes_a_row, refuse_too_large
from enetcli.fitting.plan import Plan
from enetcli.fitting.rows import Rows
from enetcli.rows.columns import match_columns
from enetcli.rows.facts import RowFacts, RowSums
from enetcli.rows.fingerprints import fingerprint_sums
from enetcli.rows.mistakes import conditions_of, refuse_empty_test, refuse_exposure_twice, refuse_misspelt_conditions
from enetcli.rows.overlaps import Reserved, refuse_repeated_ids, refuse_shared
from enetcli.rows.planning import make_plan
from enetcli.rows.schema import Schema
from enetcli.rows.shard import Shard, read_shard
from enetcli.rows.split import Splitter
from enetcli.spec import Spec
from enetcli.spelling import suggest
from enetcli.workers import Workers

MOST_TARGET_LABELS = 100
"""Kept from each piece. More than two are refused, so the rest are never needed."""


@dataclass(frozen=True)
class Dataset:
    """A job's development rows, or its test rows."""

    workers: Workers
    splitter: Splitter
    schema: Schema
    plan: Plan
    shards: list[Shard]
    """Held by the workers."""
    sizes: list[int]
    facts: RowFacts
    reserved: Sequence[Reserved] = ()
    """Beside development rows, the keys of the test rows. Held by the workers."""

    @property
    def spec(self) -> Spec:
        return self.splitter.spec

    @property
    def rows(self) -> Rows:
        """The rows as the core takes them."""
        return Rows(self.workers, self.shards, self.facts["rows"] - self.facts["zero_weight_rows"])


class _SplitCells(NamedTuple):
    development: Cells
    reserved: Cells
    file_rows: int
    texts: list[ConditionTexts]
    """One for each of the spec's conditions, if they are to be checked."""


class _Loaded(NamedTuple):
    shard: Shard | None
    reserved: Reserved | None
    sums: RowSums
    texts: Sequence[ConditionTexts] = ()


def _split(piece: Piece, splitter: Splitter, with_texts: bool = False) -> _SplitCells:
    raw = piece.read()
    texts = [ConditionTexts.of(raw, condition) for condition in conditions_of(splitter.spec).values() if with_texts]
    cells = splitter.filtered(raw)
    is_reserved = splitter.is_reserved(cells)
    return _SplitCells(cells.take(~is_reserved), cells.take(is_reserved), piece.rows, texts)


@dataclass(frozen=True)
class _PieceLoader:
    """Its methods each load one piece, wherever that piece is to be held."""

    splitter: Splitter
    schema: Schema
    plan: Plan
    with_fingerprints: bool

    def _shard(self, cells: Cells, with_folds: bool) -> Shard:
        return read_shard(cells, self.splitter.spec, self.plan, self.schema.readings, with_folds)

    def _sums(self, cells: Cells, shard: Shard) -> RowSums:
        data = self.splitter.spec.data
        sums = RowSums.of(shard, data.cap, self.with_fingerprints)
        if data.positive is not None:
            labels = levels(cells, data.target, self.schema.readings[data.target])[1]
            sums.target_labels = tuple(label for label in labels[:MOST_TARGET_LABELS] if label is not None)
        return sums

    def _keys(self, cells: Cells, names: Sequence[str]) -> Keys | None:
        """Return the typed keys of test rows, or the untyped ones if a value does not fit its type."""
        with suppress(InputError):
            return keys(cells, names, self.schema.readings) if names else None
        return keys(cells, names, None)

    def _reserve(self, cells: Cells) -> tuple[Reserved, RowSums]:
        """A fault in a test row must not stop a fit, so it is only counted here."""
        data, sums = self.splitter.spec.data, RowSums(test_rows=len(cells))
        if self.with_fingerprints and len(cells):
            try:
                sums.test_content, sums.test_order = fingerprint_sums(self._shard(cells, with_folds=False))
            except InputError:
                sums.unreadable_test_pieces = 1
        raw_key = keys(cells, data.id, None) if data.id else None
        return Reserved(
            self._keys(cells, data.id), self._keys(cells, [data.group] if data.group else []), raw_key
        ), sums

    def development(self, piece: Piece | _SplitCells, with_texts: bool) -> _Loaded:
        split = piece if isinstance(piece, _SplitCells) else _split(piece, self.splitter, with_texts)
        cells, test_cells, file_rows, texts = split
        shard = self._shard(cells, self.splitter.has_folds)
        reserved, sums = self._reserve(test_cells)
        sums.file_rows, sums.filtered_rows = file_rows, file_rows - len(cells) - len(test_cells)
        return _Loaded(shard, reserved, sums + self._sums(cells, shard), texts)

    def keys_of_test_file(self, piece: Piece) -> _Loaded:
        return _Loaded(None, *self._reserve(self.splitter.filtered(piece.read())))

    def test(self, piece: Piece, is_test_file: bool) -> _Loaded:
        cells = self.splitter.filtered(piece.read()) if is_test_file else _split(piece, self.splitter).reserved
        shard = self._shard(cells, with_folds=False)
        return _Loaded(shard, None, self._sums(cells, shard))


def _refuse_labels(spec: Spec, schema: Schema, sums: RowSums, must_occur: bool) -> None:
    """Raise unless a labelled target has at most two labels, of which data.positive is one."""
    if spec.data.positive is None:
        return
    event, labels = (
        canonical_label(spec.data.positive, schema.readings[spec.data.target]),
        sorted({*sums.target_labels}),
    )
    where, shown = spec.where("data", "positive"), ", ".join(map(repr, labels[:8]))
    if must_occur and event not in labels:
        raise InputError(
            f"{where}: data.positive is {event!r}, but {spec.data.target!r} holds {shown}.{suggest(event, labels)}"
        )
    if len({*labels, event}) > 2:
        raise InputError(
            f"{where}: the target {spec.data.target!r} holds {shown}, but a binomial target has two labels.\n"
            "Recode it, or leave the other rows out with data.filter."
        )


def _no_rows(spec: Spec, source: Source) -> InputError:
    causes = [text for text, applies in (("data.filter", spec.data.filter), ("test", spec.test)) if applies]
    remedy = f"Check that {' and '.join(causes)} leave some." if causes else "Check the file, and its weights."
    return InputError(f"{spec.where('data')}: {source.name} has no development rows with any weight.\n{remedy}")


def _schema_of(cells: _SplitCells, spec: Spec, predictors: list[list[str]]) -> Schema | None:
    return Schema.infer(cells.development, spec, predictors) if len(cells.development) else None


def _settle_schema(
    workers: Workers, splitter: Splitter, source: Source, is_new: bool
) -> tuple[Schema, Iterator[Piece | _SplitCells]]:
    """Settle the schema from the first piece that has development rows. Return it with every piece, read or not."""
    predictors = match_columns(splitter.spec, source)
    pieces, read = source.pieces(splitter.columns(predictors)), list[_SplitCells]()
    for piece in pieces:
        read += workers.hold(_split, [(piece, splitter, is_new)])
        if schema := workers.map(_schema_of, [(read[-1], splitter.spec, predictors)])[0]:
            return schema, chain(read, pieces)
    refuse_misspelt_conditions(splitter.spec, workers.map(getattr, _each(read, "texts")), source.name)
    raise _no_rows(splitter.spec, source)


def _each(loaded: Sequence[object], field: str) -> list[tuple[object, str]]:
    """Return the calls of `getattr` that take one field from every held result."""
    return [(result, field) for result in loaded]


def load_development(
    workers: Workers,
    splitter: Splitter,
    source: Source,
    schema: Schema | None = None,
    test_source: Source | None = None,
    is_known: bool = False,
    is_new: bool = False,
) -> Dataset:
    """`is_known` says that these very bytes were checked and fingerprinted before, so neither is done again.

    `is_new` says that no run has been made of them yet, so that mistakes in the spec can still be refused.
    """
    spec = splitter.spec
    pieces: Iterator[Any]
    if schema is None:
        schema, pieces = _settle_schema(workers, splitter, source, is_new)
    else:
        pieces = source.pieces(splitter.columns(schema.predictors))
    plan = make_plan(spec, schema.predictors, schema.readings)
    if source.rows and not (workers.is_remote or spec.data.filter):
        # Before the rest is read. Halved, since it is not yet known how many rows are reserved.
        refuse_too_large(source.rows * bytes_a_row(plan) // 2, plan)

    loader = _PieceLoader(splitter, schema, plan, with_fingerprints=not is_known)
    loaded = workers.hold(loader.development, ((piece, is_new) for piece in pieces))
    if is_new and conditions_of(spec):
        refuse_misspelt_conditions(spec, workers.map(getattr, _each(loaded, "texts")), source.name)
    if test_source is not None:
        test_pieces = test_source.pieces(splitter.columns(schema.predictors, is_test_file=True))
        loaded += workers.hold(loader.keys_of_test_file, ((piece,) for piece in test_pieces))
        test_source.confirm_unchanged()
    by_piece: list[RowSums] = workers.map(getattr, _each(loaded, "sums"))
    source.confirm_unchanged()
    total = sum(by_piece, RowSums())
    if total.rows == total.zero_weight_rows:
        raise _no_rows(spec, source)

    with_rows = [result for result, sums in zip(loaded, by_piece, strict=True) if sums.rows]
    shards = workers.hold(getattr, _each(with_rows, "shard"))
    reserved = workers.hold(getattr, _each(loaded, "reserved"))
    if is_new:
        refuse_empty_test(spec, total.test_rows, (test_source or source).name)
        refuse_exposure_twice(workers, spec, shards)
    if not is_known:
        _refuse_labels(spec, schema, total, must_occur=True)
        if total.test_rows:
            refuse_shared(workers, spec, shards, reserved, total.rows + total.test_rows)
        refuse_repeated_ids(workers, spec, shards, total.rows, source.name)
    facts = total.facts(spec.data.cap is not None, loader.with_fingerprints)
    return Dataset(workers, splitter, schema, plan, shards, [s.rows for s in by_piece if s.rows], facts, reserved)


def load_test(workers: Workers, splitter: Splitter, source: Source, schema: Schema) -> Dataset:
    """`source` is the spec's test file if it has one, and else its data."""
    spec = splitter.spec
    is_test_file = spec.test is not None and spec.test.path is not None
    loader = _PieceLoader(splitter, schema, make_plan(spec, schema.predictors, schema.readings), with_fingerprints=True)
    pieces = source.pieces(splitter.columns(schema.predictors, is_test_file))
    loaded = workers.hold(loader.test, ((piece, is_test_file) for piece in pieces))
    by_piece: list[RowSums] = workers.map(getattr, _each(loaded, "sums"))
    source.confirm_unchanged()
    total, shards = sum(by_piece, RowSums()), workers.hold(getattr, _each(loaded, "shard"))
    _refuse_labels(spec, schema, total, must_occur=False)
    refuse_repeated_ids(workers, spec, shards, total.rows, source.name)
    facts = total.facts(spec.data.cap is not None, with_fingerprints=True)
    return Dataset(workers, splitter, schema, loader.plan, shards, [sums.rows for sums in by_piece], facts)
