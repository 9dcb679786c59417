"""Nested validation: each fold is scored by the candidate that its training rows would have selected by themselves.

The inner folds are the run's other folds. So one fit that leaves out two folds serves both, as each other's inner fold.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from enetcli.arrays import Floats
from enetcli.errors import InputError
from enetcli.fitting.crossval import fit_each
from enetcli.fitting.grid import Search
from enetcli.fitting.paths import Paths
from enetcli.fitting.plan import Plan
from enetcli.fitting.rows import Rows, TrainingSets, fold_totals, why_unusable
from enetcli.fitting.scoring import score
from enetcli.fitting.selection import summarise

SETS_AT_ONCE = 16
Summary = tuple[Floats, Floats]
"""Each candidate's mean loss, and its standard error."""


def inner_folds(sets: TrainingSets) -> dict[int, list[int]]:
    """Return the training sets whose rows hold two validation folds or more, with the sets that those belong to."""
    within = [~(sets.validates_on & ~folds).any(axis=1) for folds in sets.trains_on]
    return {outer: np.flatnonzero(row).tolist() for outer, row in enumerate(within) if row.sum() > 1}


def _pairs(sets: TrainingSets) -> list[tuple[int, int]]:
    return sorted({(min(outer, k), max(outer, k)) for outer, inner in inner_folds(sets).items() for k in inner})


def _without_both(sets: TrainingSets, pairs: Sequence[tuple[int, int]]) -> TrainingSets:
    first, second = np.array(pairs).T
    names = [f"{sets.names[one]} within {sets.names[other]}" for one, other in pairs]
    return TrainingSets(
        sets.fold_codes, sets.trains_on[first] & sets.trains_on[second], sets.validates_on[first], names
    )


def refuse_unnestable(rows: Rows, plan: Plan, sets: TrainingSets, search: Search, where: str) -> None:
    why: str | None = "there are too few folds: it needs 3, or 4 that are validated forward"
    if len(inner_folds(sets)) > 1:
        inner = _without_both(sets, _pairs(sets))
        why = why_unusable(inner, fold_totals(rows, inner), plan.likelihood.family, search.loss)
    if why:
        raise InputError(f"{where}: tuning.nested cannot be done, since {why}.\nUse more folds, or leave it out.")


def _summaries(rows: Rows, plan: Plan, sets: TrainingSets, search: Search, like: Paths) -> dict[int, Summary]:
    pairs, scored = _pairs(sets), dict[tuple[int, int], tuple[Floats, float]]()
    for start in range(0, len(pairs), SETS_AT_ONCE):
        waiting = pairs[start : start + SETS_AT_ONCE]
        for penalised in fit_each(rows, plan, [_without_both(sets, waiting)], search, like)[0]:
            paths = penalised.relaxed(*plan.relax)
            fitted, waiting = waiting[: len(paths.sets)], waiting[len(paths.sets) :]
            for ordered in (fitted, [(second, first) for first, second in fitted]):
                validated = replace(paths.sets, validates_on=sets.validates_on[[inner for _, inner in ordered]])
                scores = score(replace(paths, sets=validated), search.loss)
                scored.update(zip(ordered, zip(scores.losses, scores.weights, strict=True), strict=True))
    summaries = {}
    for outer, inner in inner_folds(sets).items():
        losses, weights = zip(*(scored[outer, k] for k in inner), strict=True)
        summaries[outer] = summarise([(np.array(losses), np.array(weights))])
    return summaries


def inner_summaries(
    rows: Rows, plan: Plan, repeats: Sequence[TrainingSets], search: Search, like: Paths
) -> list[dict[int, Summary]]:
    """Cross-validate the candidates of `like` within each training set of each repeat."""
    return [_summaries(rows, plan, sets, search, like) for sets in repeats]
