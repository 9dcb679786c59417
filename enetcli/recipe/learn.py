"""Learns the recipe on each of several training sets, which are unions of the folds of the same rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from enetcli.arrays import Bools, Floats
from enetcli.recipe.choices import NO_FILL, choose, cut_points, middle_values, refuse_id_like
from enetcli.recipe.encodings import Encoding, Flag, Linear, Preparation
from enetcli.recipe.moments import Moments, by_group, term_moments
from enetcli.recipe.plan import Part, Penalty, Plan
from enetcli.recipe.tally import Rows, Tally, tally_columns
from enetcli.recipe.terms import Term
from enetcli.workers import Workers

COLUMNS_A_CALL = 1 << 21
"""Values of linear columns that one call summarises, so that several threads share a wide table."""


@dataclass(frozen=True)
class Learned:
    """One training set's recipe. Its columns are the linear ones, then each other term's."""

    plan: Plan
    fills: Floats
    """For the linear columns; NaN without `impute`."""
    terms: list[Term]
    center: Floats
    spread: Floats
    """The standard deviation; 0 for a constant column."""

    @cached_property
    def starts(self) -> list[int]:
        """Where each term's columns begin, and where the last one's end."""
        return list(accumulate((term.width for term in self.terms), initial=len(self.fills)))

    def per_column(self, read: Callable[[Penalty], float]) -> Floats:
        owners = [(part.penalty, len(part.columns)) for part in self.plan.linear]
        owners += [(declared.penalty, term.width) for declared, term in zip(self.plan.terms, self.terms, strict=True)]
        return np.repeat([float(read(penalty)) for penalty, _ in owners], [count for _, count in owners])

    @cached_property
    def scale(self) -> Floats:
        """s of the objective."""
        return np.where(
            (self.per_column(lambda penalty: penalty.standardize) > 0) & (self.spread > 0), self.spread, 1.0
        )

    def every_term(self) -> list[Term]:
        """With a term for each linear column too, in the order of the columns."""
        fills = iter(self.fills.tolist())
        linear = [
            Term((Linear(name, part.preparation(None if np.isnan(fill) else fill)),))
            for part in self.plan.linear
            for name, fill in zip(part.columns, fills, strict=False)
        ]
        return linear + self.terms


@dataclass(frozen=True)
class Survey:
    """What the rows say, fold by fold, before any training set is singled out. Moments are [groups, columns]."""

    target: Moments
    linear: Moments
    """Clipped and transformed."""
    has_gaps: Bools
    raw: dict[str, Moments]
    """Of the columns that are filled by their mean."""
    tallies: dict[str, Tally]


def _linear_moments(rows: Rows, groups: int, span: slice, preparation: Preparation) -> tuple[Moments, Bools]:
    x = rows.frame.floats[span]
    return by_group(x, rows, groups, preparation.apply), np.isnan(x.min(axis=1, initial=0))


def _raw_moments(rows: Rows, groups: int, names: tuple[str, ...] | None) -> Moments:
    """Of the named columns, or else of the target."""
    if names is None:
        return by_group(rows.y[None], rows, groups)
    columns = map(rows.frame.column, names)
    return by_group(np.array([column.per_row(np.asarray(column.values)) for column in columns]), rows, groups)


def _fills(part: Part, raw: dict[str, Moments], tallies: dict[str, Tally], groups: Bools) -> Floats:
    if part.entry.impute == "mean":
        known = raw[part.columns[0]][groups].merged()
        return np.where(known.weight > 0, np.clip(known.mean, known.low, known.high), NO_FILL)
    if part.entry.impute == "median":
        return np.array([middle_values(*tallies[name].within(groups)).mean() for name in part.columns])
    return np.full(len(part.columns), np.nan if part.entry.impute is None else part.entry.impute)


def survey(workers: Workers, plan: Plan, pieces: list[Rows], included: Bools, rows: int) -> Survey:
    groups, count = included.shape[1], len(pieces)
    averaged = [None, *(part.columns for part in plan.parts if part.entry.impute == "mean")]
    found = workers.map(_raw_moments, [(piece, groups, names) for names in averaged for piece in pieces])
    target, *means = (Moments.stack(found[k : k + count]).merged() for k in range(0, len(found), count))
    raw = {names[0]: moments for names, moments in zip(averaged[1:], means, strict=True) if names}

    spans, first, step = [], 0, max(1, COLUMNS_A_CALL * count // rows)
    for part in plan.linear:
        last = first + len(part.columns)
        spans += [(slice(k, min(k + step, last)), part.preparation(None)) for k in range(first, last, step)]
        first = last
    pairs = workers.map(_linear_moments, [(piece, groups, *span) for span in spans for piece in pieces])
    batches = [pairs[k : k + count] for k in range(0, len(pairs), count)]
    linear = Moments.beside(
        [target[:, :0], *(Moments.stack([pair[0] for pair in batch]).merged() for batch in batches)]
    )
    has_gaps = np.concatenate([np.zeros(0, bool), *(np.any([pair[1] for pair in batch], axis=0) for batch in batches)])

    tallied = {
        name: part
        for part in plan.parts
        if part.encode != "linear" or part.entry.impute == "median"
        for name in part.columns
    }

    def landmarks(name: str, tally: Tally) -> Floats:
        part = tallied[name]
        marks: list[Floats] = []
        for training in included:
            values, weights = tally.within(training)
            marks += [
                middle_values(values, weights),
                np.array([end for end in part.entry.clip or () if end is not None]),
            ]
            if part.encode != "linear":
                fill = _fills(part, raw, dict.fromkeys(part.columns, tally), training)[part.columns.index(name)]
                marks += cut_points(part, name, fill, values, weights)
        return np.concatenate(marks)

    tallies = tally_columns(workers, pieces, list(tallied), landmarks)
    for name, part in tallied.items():
        if part.encode == "onehot":
            refuse_id_like(part, name, len(np.unique(tallies[name].code)), rows)
    return Survey(target, linear, has_gaps, raw, tallies)


def choose_terms(plan: Plan, found: Survey, groups: Bools) -> tuple[Floats, list[Term]]:
    """One training set's fill values for the linear columns, and its other terms."""
    wanted = {name for declared in plan.terms if not declared.is_flag for name in declared.columns}
    encodings: dict[str, Encoding] = {}
    linear_fills = [np.zeros(0)]
    for part in plan.parts:
        fills = _fills(part, found.raw, found.tallies, groups)
        if part.encode == "linear":
            linear_fills.append(fills)
        for name in wanted.intersection(part.columns) if wanted else ():
            fill = None if part.entry.impute is None else float(fills[part.columns.index(name)])
            values, weights = found.tallies[name].within(groups) if name in found.tallies else ([], np.zeros(0))
            encodings[name] = choose(part, name, plan.readings[name], fill, values, weights, bool(groups.all()))
    terms = [
        Term(tuple(Flag(name) if declared.is_flag else encodings[name] for name in declared.columns))
        for declared in plan.terms
    ]
    return np.concatenate(linear_fills), terms


def prepared_fills(plan: Plan, fills: Floats) -> Floats:
    """What a missing value becomes in each linear column; 0 where there is no `impute`."""
    ends = np.cumsum([len(part.columns) for part in plan.linear])
    parts = [part.preparation(None).apply(own) for part, own in zip(plan.linear, np.split(fills, ends), strict=False)]
    prepared: Floats = np.nan_to_num(np.concatenate([np.zeros(0), *parts]))
    return prepared


def measure(
    workers: Workers,
    plan: Plan,
    pieces: list[Rows],
    included: Bools,
    found: Survey,
    chosen: list[tuple[Floats, list[Term]]],
) -> list[Learned]:
    """Complete each training set's recipe with its columns' centres and spreads."""
    versions = list(zip(*(terms for _, terms in chosen), strict=True))
    calls = [(piece, version, included) for version in versions for piece in pieces]
    by_piece = iter(workers.map(term_moments, calls) if len(pieces) == 1 else workers.stream(term_moments, calls))
    by_term = []
    for _ in versions:
        total = next(by_piece)
        for _ in pieces[1:]:
            total = [Moments.stack(pair).merged() for pair in zip(total, next(by_piece), strict=True)]
        by_term.append(total)
    learned = []
    for k, (groups, (fills, terms)) in enumerate(zip(included, chosen, strict=True)):
        linear = found.linear[groups].merged()
        if found.has_gaps.any() and (missing := (found.target.weight - found.linear.weight)[groups].sum(axis=0)).any():
            linear = Moments.stack([linear, Moments.point(prepared_fills(plan, fills), missing)]).merged()
        columns = Moments.beside([linear, *(moments[k] for moments in by_term)])
        learned.append(Learned(plan, fills, terms, columns.mean, columns.spread))
    return learned
