"""How much memory a job needs, worked out from the terms' widths before anything of that size is allocated."""

from dataclasses import dataclass

from enetcli.dataset.room import GIGABYTE, PROGRAM_BYTES, row_bytes
from enetcli.recipe.layout import Layout
from enetcli.recipe.plan import Plan
from enetcli.recipe.terms import Term
from enetcli.solver.problem import is_finely_coded, is_wide
from enetcli.spec import AutoGrid, Spec

SCRATCH_COPIES = 8
"""Of the features' cross-products, while they are being summed and projected."""
BATCH_BYTES = 2 * GIGABYTE
MAX_BATCH = 16
"""Folds are fitted in batches within these two limits. They are fixed, so that results do not depend on the machine."""


@dataclass(frozen=True)
class Estimate:
    columns: int
    rows: int
    """Bytes, held where the data is."""
    fold: int
    """Bytes for each fold that is being fitted."""
    folds: int
    scratch: int

    @property
    def batch(self) -> int:
        return max(1, min(MAX_BATCH, self.folds, BATCH_BYTES // self.fold))

    @property
    def total(self) -> int:
        return PROGRAM_BYTES + self.rows + self.scratch + self.batch * self.fold


def estimate(spec: Spec, layout: Layout, terms: list[Term], rows: int, folds: int) -> Estimate:
    columns = 1 + len(layout.shift) + sum(term.width for term in terms)
    core = columns - (0 if layout.large is None else terms[layout.large].width)
    features, shared = layout.first_feature[None], layout.first_feature[layout.large]
    grid = spec.tuning.grid
    stops = sum(lambdas.count if isinstance(lambdas, AutoGrid) else len(lambdas) for _, lambdas in grid)
    if is_wide(rows, core):
        scratch = features * stops
        numbers = rows * (columns + features // 4) + len(grid) * rows * (rows + stops)
    else:
        products = features * (stops if is_finely_coded(shared, core) else shared)
        scratch = SCRATCH_COPIES * products
        numbers = products + (1 + len(grid)) * columns * core + len(grid) * core**2 + stops * columns
    tables = sum(len(coding.powers) for coding in layout.codings)
    per_row = row_bytes(len(layout.shift)) + 4 * len(terms) + 12 * (tables - len(terms)) + 4 * len(layout.joins)
    return Estimate(columns - 1, rows * per_row, 8 * (numbers + 40 * len(grid) * columns), folds, 8 * scratch)


def term_widths(plan: Plan, terms: list[Term]) -> list[tuple[int, str, str]]:
    return [(term.width, own.where, f"the term {term.name!r}") for own, term in zip(plan.terms, terms, strict=True)]
