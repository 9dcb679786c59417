"""Reads a spec's data into development rows or test rows. Column types come from development rows alone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

from enetcli.arrays import Keys
from enetcli.errors import InputError
from enetcli.files import Cells, Piece, Source, keys, levels
from enetcli.files.conditions import ConditionTexts
from enetcli.files.reading import describe_reading
from enetcli.files.samples import refuse_inconsistent, sample_of, with_count_hint
from enetcli.fitting.memory import bytes_a_row, refuse_too_large
from enetcli.fitting.plan import Plan
from enetcli.fitting.rows import Rows
from enetcli.notices import log
from enetcli.rows.events import why_labels_are_wrong, why_test_labels_differ
from enetcli.rows.facts import RowFacts, RowSums
from enetcli.rows.fingerprints import fingerprint_sums
from enetcli.rows.mistakes import conditions_of, refuse_empty_test, refuse_exposure_twice, refuse_misspelt_conditions
from enetcli.rows.overlaps import Reserved, contents, copied_share, may_have_copies, refuse_repeated_ids, refuse_shared
from enetcli.rows.planning import make_plan
from enetcli.rows.schema import Schema, StoredSchema
from enetcli.rows.settling import SplitCells, no_rows, settle_schema, split_piece
from enetcli.rows.shard import Shard, read_shard
from enetcli.rows.split import Splitter, unit_keys
from enetcli.spec import Spec
from enetcli.workers import Workers

MOST_TARGET_LABELS = 100
"""Kept from each piece, for checks and messages."""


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


class _Loaded(NamedTuple):
    shard: Shard | None
    reserved: Reserved | None
    sums: RowSums
    texts: Sequence[ConditionTexts] = ()
    sample: Cells | None = None


@dataclass(frozen=True)
class _PieceLoader:
    """Its methods each load one piece, wherever that piece is to be held."""

    splitter: Splitter
    schema: Schema
    plan: Plan
    with_fingerprints: bool
    with_samples: bool

    def _shard(self, cells: Cells, with_folds: bool) -> Shard:
        return read_shard(cells, self.splitter.spec, self.plan, self.schema.readings, with_folds)

    @cached_property
    def label_names(self) -> set[str]:
        data, factors = self.splitter.spec.data, (group for group in self.plan.groups if group.form == "labels")
        return {*([data.target] if data.positive else []), *(name for group in factors for name in group.columns)}

    def _sample(self, cells: Cells) -> Cells | None:
        """Return the sample by which this piece is checked against the others."""
        if not self.with_samples:
            return None
        data = self.splitter.spec.data
        amounts = data.target, data.exposure, data.weight, data.offset.column if data.offset else None
        return sample_of(
            cells, list(dict.fromkeys([*filter(None, amounts), *self.plan.predictor_names])), self.label_names
        )

    def _target_labels(self, cells: Cells) -> tuple[str, ...]:
        data = self.splitter.spec.data
        labels = levels(cells, data.target, self.schema.readings[data.target])[1] if data.positive else []
        return tuple(label for label in labels[:MOST_TARGET_LABELS] if label is not None)

    def _sums(self, cells: Cells, shard: Shard) -> RowSums:
        sums = RowSums.of(shard, self.splitter.spec.data.cap, self.with_fingerprints)
        sums.target_labels = self._target_labels(cells)
        return sums

    def _keys(self, cells: Cells, names: Sequence[str], is_group: bool = False) -> Keys | None:
        """Return the typed keys of test rows, or the untyped ones if a value does not fit its type."""
        of_rows = partial(unit_keys, self.splitter.spec.data, cells) if is_group else partial(keys, cells, names)
        with suppress(InputError):
            return of_rows(self.schema.readings) if names else None
        return of_rows(None)

    def _reserve(self, cells: Cells) -> tuple[Reserved, RowSums]:
        """A fault in a test row must not stop a fit, so it is only counted here."""
        data, sums = self.splitter.spec.data, RowSums(test_rows=len(cells))
        content = None
        if self.with_fingerprints and len(cells):
            try:
                sums.test_content, sums.test_order = fingerprint_sums(shard := self._shard(cells, with_folds=False))
                content = contents(shard, is_test=True) if may_have_copies(self.splitter.spec) else None
                sums.test_labels = self._target_labels(cells)
            except InputError as problem:
                sums.test_faults = (str(problem),)
        raw_key = keys(cells, data.id, None) if data.id else None
        group_key = self._keys(cells, [data.group] if data.group else [], is_group=True)
        return Reserved(self._keys(cells, data.id), group_key, raw_key, content), sums

    def development(self, piece: Piece | SplitCells, with_texts: bool) -> _Loaded:
        split = piece if isinstance(piece, SplitCells) else split_piece(piece, self.splitter, with_texts)
        cells, test_cells, file_rows, texts = split
        shard = self._shard(cells, self.splitter.has_folds)
        reserved, sums = self._reserve(test_cells)
        sums.file_rows, sums.filtered_rows = file_rows, file_rows - len(cells) - len(test_cells)
        return _Loaded(shard, reserved, sums + self._sums(cells, shard), texts, self._sample(cells))

    def keys_of_test_file(self, piece: Piece) -> _Loaded:
        return _Loaded(None, *self._reserve(self.splitter.filtered(piece.read())))

    def test(self, piece: Piece, is_test_file: bool) -> _Loaded:
        cells = self.splitter.filtered(piece.read()) if is_test_file else split_piece(piece, self.splitter).reserved
        shard = self._shard(cells, with_folds=False)
        return _Loaded(shard, None, self._sums(cells, shard), sample=self._sample(cells))


def _test_label_fault(spec: Spec, known: Sequence[str], labels: Sequence[str], source: Source) -> str | None:
    why = why_test_labels_differ(spec, known, labels) if known else None
    return why and f"{source.name}: {why}"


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
        schema, are_several, pieces = settle_schema(workers, splitter, source, is_new)
    else:
        are_several, pieces = with_count_hint(source.pieces(splitter.columns(schema.predictors)))
    plan = make_plan(spec, schema.predictors, schema.readings)
    if source.rows and not (workers.is_remote or spec.data.filter):
        # Before the rest is read. Halved, since it is not yet known how many rows are reserved.
        refuse_too_large(source.rows * bytes_a_row(plan) // 2, plan)

    loader = _PieceLoader(
        splitter, schema, plan, not is_known, are_several and not is_known and spec.data.read.is_current
    )
    loaded = workers.hold(loader.development, ((piece, is_new) for piece in pieces))
    if is_new and conditions_of(spec):
        refuse_misspelt_conditions(spec, workers.map(getattr, _each(loaded, "texts")), source.name)
    if loader.with_samples:
        refuse_inconsistent(workers.map(getattr, _each(loaded, "sample")), schema.readings, loader.label_names)
    if test_source is not None:
        test_pieces = test_source.pieces(splitter.columns(schema.predictors, is_test_file=True))
        loaded += workers.hold(loader.keys_of_test_file, ((piece,) for piece in test_pieces))
        test_source.confirm_unchanged()
    by_piece: list[RowSums] = workers.map(getattr, _each(loaded, "sums"))
    source.confirm_unchanged()
    total = sum(by_piece, RowSums())
    if total.rows == total.zero_weight_rows:
        raise no_rows(spec, source)

    with_rows = [result for result, sums in zip(loaded, by_piece, strict=True) if sums.rows]
    shards = workers.hold(getattr, _each(with_rows, "shard"))
    reserved = workers.hold(getattr, _each(loaded, "reserved"))
    if is_new:
        refuse_empty_test(spec, total.test_rows, (test_source or source).name)
        refuse_exposure_twice(workers, spec, shards)
    if not is_known:
        labels = sorted({*total.target_labels})
        if spec.data.positive and (why := why_labels_are_wrong(spec, schema.readings[spec.data.target], labels)):
            raise InputError(f"{spec.where('data', 'positive')}: {why}")
        if spec.data.read.is_current and (
            why := _test_label_fault(spec, labels, total.test_labels, test_source or source)
        ):
            total.test_faults += (why,)
        for fault in total.test_faults[:1] if is_new else ():
            log.warning("The test rows cannot be assessed until they are mended. %s", fault)
        if total.test_rows:
            refuse_shared(workers, spec, shards, reserved, total.rows + total.test_rows)
        refuse_repeated_ids(workers, spec, shards, total.rows, source.name)
    facts = total.facts(spec.data.cap is not None, loader.with_fingerprints)
    if not is_known and total.test_rows and not total.test_faults and may_have_copies(spec):
        with_test_rows = [side_rows for side_rows, sums in zip(reserved, by_piece, strict=True) if sums.test_rows]
        if copied := copied_share(workers, shards, with_test_rows, total.rows + total.test_rows):
            facts["copied_test_share"] = copied
    return Dataset(workers, splitter, schema, plan, shards, [s.rows for s in by_piece if s.rows], facts, reserved)


def _how_rows_differ(problem: InputError, source: Source, schema: Schema) -> InputError:
    """Add what the development rows hold. The remedy must be in the test rows, since the run's spec cannot change."""
    found = str(problem).partition("\n")[0]
    for name, reading in schema.readings.items():
        if f"column {name!r}" in found:
            remedy = f"Mend the test rows of {source.name} to match, and run this again."
            return InputError(f"{found}\nIn the development rows, {name!r} holds {describe_reading(reading)}. {remedy}")
    return problem


def load_test(workers: Workers, splitter: Splitter, source: Source, record: Mapping[str, Any]) -> Dataset:
    """`source` is the spec's test file if it has one, and else its data. `record` is that of the development rows."""
    schema = Schema.from_json(cast(StoredSchema, record))
    spec = splitter.spec
    is_test_file = spec.test is not None and spec.test.path is not None
    are_several, pieces = with_count_hint(source.pieces(splitter.columns(schema.predictors, is_test_file)))
    plan = make_plan(spec, schema.predictors, schema.readings)
    loader = _PieceLoader(splitter, schema, plan, True, are_several and spec.data.read.is_current)
    try:
        loaded = workers.hold(loader.test, ((piece, is_test_file) for piece in pieces))
        by_piece: list[RowSums] = workers.map(getattr, _each(loaded, "sums"))
        if loader.with_samples:
            refuse_inconsistent(workers.map(getattr, _each(loaded, "sample")), schema.readings, loader.label_names)
    except InputError as problem:
        raise _how_rows_differ(problem, source, schema) from None
    source.confirm_unchanged()
    total, shards = sum(by_piece, RowSums()), workers.hold(getattr, _each(loaded, "shard"))
    if why := _test_label_fault(spec, record.get("target_labels", ()), total.target_labels, source):
        raise InputError(why)
    refuse_repeated_ids(workers, spec, shards, total.rows, source.name)
    facts = total.facts(spec.data.cap is not None, with_fingerprints=True)
    return Dataset(workers, splitter, schema, loader.plan, shards, [sums.rows for sums in by_piece], facts)
