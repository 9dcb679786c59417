"""The level `optimal`: the objective's gradient at the stored coefficients, in plain NumPy.

With z_j = (x_j - centre_j) / s_j, b_j = s_j beta_j and r the derivative of half the deviance in the linear predictor,

    g_j = sum(w r z_j) / sum(w) + lambda q_j (1 - alpha) b_j

and b is optimal if no direction that the bounds allow has a slope below 0: g_j + lambda q_j alpha sign(b_j) for a rise,
and its negative for a fall, where sign(0) is that of the move. The solver takes no part in this.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enetcli.arrays import Floats
from enetcli.audit.findings import Findings
from enetcli.audit.slopes import ROUNDING, Sums, column_sums, intercept_only
from enetcli.dataset.load import Dataset
from enetcli.model.model import FittedTerm, Model
from enetcli.recipe.learn import Learned
from enetcli.recipe.terms import Term
from enetcli.solver.null import NIL, fit_null
from enetcli.tuning.final import REFIT_TOLERANCE
from enetcli.tuning.training import Training, outline

MOMENT_TOLERANCE = 1e-6
"""How closely plain sums must confirm each centre and scale, as a share of the column's size."""
AT_BOUND = 1e-12
"""A coefficient this near a bound is at it: turning it into original units rounds it."""
SCALE_TOLERANCE = 1e-6
"""G and h are known to this share."""


def term_key(term: Term) -> tuple[str, ...]:
    return tuple(part for encoding in term.encodings for part in (encoding.column, encoding.kind))


def blur(learned: Learned) -> Floats:
    """The share of each column's spread that is lost beside its centre, as in a column of 1e9 plus noise."""
    return ROUNDING * np.abs(learned.center) / np.where(learned.spread > 0, learned.spread, np.inf)


@dataclass(frozen=True)
class Objective:
    """The objective on all the development rows. Arrays run over the columns of `learned`."""

    dataset: Dataset
    learned: Learned
    ridge_divisor: float

    @cached_property
    def terms(self) -> list[Term]:
        return self.learned.every_term()

    @cached_property
    def factor(self) -> Floats:
        return self.learned.per_column(lambda penalty: penalty.factor)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """A constant column is held at 0."""
        varies, per_column = self.learned.spread > 0, self.learned.per_column
        return np.where(varies, per_column(lambda p: p.lower), 0), np.where(varies, per_column(lambda p: p.upper), 0)

    @cached_property
    def _intercept_only(self) -> tuple[Model, float]:
        return intercept_only(self.dataset)

    @property
    def null_intercept(self) -> float:
        return self._intercept_only[0].intercept

    def _null_model(self) -> Model:
        """Unpenalised terms are a fit of their own, so the solver finds that point. G is still measured here."""
        flat, (lower, upper) = self._intercept_only[0], self.bounds
        if not ((self.factor == 0) & (lower < upper)).any():
            return flat
        training = Training.of(outline(self.dataset))
        (null,) = fit_null(training.design, [training.problem(0)])
        intercept, beta = training.coefficients(0, null.problem, null.point)
        parts = np.split(beta, np.cumsum([term.width for term in self.terms])[:-1])
        return Model(flat.family, 0, 0, intercept, list(map(FittedTerm, self.terms, parts)), {}, flat.target)

    def sums(self, model: Model) -> Sums:
        return column_sums(self.dataset, self.terms, self.learned.center, model)

    @cached_property
    def null(self) -> Sums:
        return self.sums(self._null_model())

    @cached_property
    def scales(self) -> tuple[float, float]:
        """G, which is 0 if it is mere rounding, and h."""
        (lower, upper), null, scale = self.bounds, self.null, self.learned.scale
        own = (self.factor > 0) & (lower < upper)
        pull = np.maximum(np.where(upper > 0, -null.gradient, 0), np.where(lower < 0, null.gradient, 0))[own]
        if ((pull - null.rounding[own]) / self.learned.spread[own]).max(initial=0) <= NIL * self._intercept_only[1]:
            return 0.0, 0.0
        curvature = (null.curvature / scale**2)[own] / self.factor[own]
        return float((pull / (scale * self.factor)[own]).max()), float(curvature.max() * self.ridge_divisor)

    @property
    def scale_tolerance(self) -> float:
        return SCALE_TOLERANCE + float(blur(self.learned).max(initial=0))

    @property
    def reference(self) -> float:
        """What a violation is measured against."""
        return self.scales[0] or self._intercept_only[1]

    def column_name(self, column: int) -> str:
        term, level = [(term.name, label) for term in self.terms for label in term.labels][column]
        return term if level is None else f"{term} ({level})"

    def coefficients(self, model: Model) -> Floats:
        """The model's, in the order of the columns."""
        stored = {term_key(fitted.term): fitted for fitted in model.terms}
        if len(model.terms) != len(self.terms) or any(
            term_key(term) not in stored or stored[term_key(term)].term.shape != term.shape for term in self.terms
        ):
            raise ValueError("its terms and levels are not those of the development rows")
        return np.concatenate([stored[term_key(term)].coefficients for term in self.terms])


def _check_moments(found: Findings, objective: Objective) -> None:
    null, learned = objective.null, objective.learned
    slack = MOMENT_TOLERANCE * learned.spread + null.resolution
    is_off = (np.abs(null.mean) > slack) | (np.abs(null.variance - learned.spread**2) > slack * 4 * null.extent)
    for column in np.flatnonzero(is_off)[:1].tolist():
        found.fail(objective.column_name(column), "its centre or scale is not that of the development rows")


def check_optimal(found: Findings, objective: Objective, model: Model, alpha: float, strength: float) -> float:
    """Returns the largest violation, beyond what rounding can explain, as a share of G."""
    _check_moments(found, objective)
    spec, scale, (lower, upper) = objective.dataset.spec, objective.learned.scale, objective.bounds
    beta, sums = objective.coefficients(model), objective.sums(model)
    for column in np.flatnonzero((beta < lower) | (beta > upper)).tolist():
        found.fail(objective.column_name(column), f"its coefficient, {beta[column]}, is outside its bounds")
    if model.intercept and not spec.model.intercept:
        found.fail("(intercept)", f"it is {model.intercept}, but the spec has no intercept")
    lasso = strength * objective.factor * alpha
    slope = sums.gradient / scale + strength * objective.factor * (1 - alpha) * beta * scale / objective.ridge_divisor
    rising = np.where(beta < upper * (1 - AT_BOUND), -slope - np.where(beta >= 0, lasso, -lasso), 0)
    falling = np.where(beta > lower * (1 - AT_BOUND), slope - np.where(beta <= 0, lasso, -lasso), 0)
    violations = np.append(
        np.maximum(rising, falling) - sums.rounding / scale - blur(objective.learned) * np.abs(sums.gradient) / scale,
        (abs(sums.intercept_gradient) - sums.intercept_rounding) * spec.model.intercept,
    )
    violations = np.where(np.isnan(violations), math.inf, violations) / objective.reference
    tolerance, worst = min(REFIT_TOLERANCE, spec.model.tolerance), int(violations.argmax())
    if violations[worst] > tolerance:
        found.fail(
            "(intercept)" if worst == len(beta) else objective.column_name(worst),
            f"its optimality condition is missed by {violations[worst]:.1e} of G, and the limit is {tolerance:g}; "
            f"{int((violations > tolerance).sum()):,} of {len(violations):,} conditions are missed",
            float(violations[worst]),
        )
    return max(0.0, float(violations[worst]))
