"""Specs that could be fitted, but that cannot be what was meant. A new job is refused; a stored run still opens."""

from collections.abc import Sequence

import numpy as np

from enetcli.errors import InputError
from enetcli.files.conditions import ConditionTexts
from enetcli.fitting.moments import Moments
from enetcli.rows.shard import Shard
from enetcli.spec import Spec
from enetcli.spec.schema import Condition
from enetcli.workers import Workers

SAME_OFFSET = 0.05
"""An offset is the exposure's log if their difference varies by less than this share of that log's own spread."""


def conditions_of(spec: Spec) -> dict[tuple[str, str, int], Condition]:
    """Return the conditions of the filter and of the test rule, by their keys in the spec."""
    filters = {("data", "filter", place): condition for place, condition in enumerate(spec.data.filter)}
    return filters | {("test", "where", place): rule for place, rule in enumerate(spec.test.where if spec.test else ())}


def refuse_misspelt_conditions(spec: Spec, by_piece: Sequence[list[ConditionTexts]], data_name: str) -> None:
    """`by_piece` has, for each piece of the data, the texts that each of the spec's conditions met in it."""
    for (key, condition), texts in zip(conditions_of(spec).items(), zip(*by_piece, strict=True), strict=False):
        for named, near in ConditionTexts.joined(texts).near_misses(condition):
            raise InputError(
                f"{spec.where(*key)}: {key[0]}.{key[1]} names {named!r}, but column {condition.column!r} of "
                f"{data_name} has {near!r}, which does not match it.\nSpell them alike, or list each spelling that is "
                f"meant. If they are different values, remove {named!r} where no row has it, or else set "
                f"data.read.types: {{{condition.column}: text}}."
            )


def refuse_empty_test(spec: Spec, test_rows: int, data_name: str) -> None:
    if spec.test is None or test_rows:
        return
    key = "where" if spec.test.where else "path" if spec.test.path else "fraction"
    raise InputError(
        f"{spec.where('test', key)}: test.{key} reserves no row of {data_name}, so every row would be trained on.\n"
        "Correct the rule, or remove the test section. With --new-data, --release-test does without test rows."
    )


def _offset_moments(shard: Shard) -> Moments:
    """Return the figures of the exposure's log, and of the offset's difference from it."""
    assert shard.exposure is not None
    used = shard.weight > 0
    logs = np.log(shard.exposure[used])
    return Moments.of(np.array([logs, shard.offset[used] - logs]), np.ones(len(logs)))


def refuse_exposure_twice(workers: Workers, spec: Spec, shards: list[Shard]) -> None:
    """The offset may be the exposure's own column, a copy of it in other units, or its log worked out beforehand."""
    exposure, offset = spec.data.exposure, spec.data.offset
    if exposure is None or offset is None:
        return
    of_logs, of_difference = Moments.stack(workers.map(_offset_moments, [(s,) for s in shards])).merged().spread
    if (offset.transform and offset.column.casefold() == exposure.casefold()) or of_difference < SAME_OFFSET * of_logs:
        raise InputError(
            f"{spec.where('data', 'offset')}: the offset, from {offset.column!r}, is the log of the exposure, "
            f"{exposure!r}, so a row's exposure would count twice.\nKeep only one of data.exposure and data.offset."
        )
