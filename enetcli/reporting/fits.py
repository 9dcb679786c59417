"""The models that a run holds, term by term: each fold's, and the one that the page presents."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from enetcli.arrays import Floats
from enetcli.dataset.load import Schema
from enetcli.model.model import FittedTerm, Model
from enetcli.recipe.encodings import Encoding, Flag, Linear
from enetcli.recipe.frame import Coded
from enetcli.recipe.plan import Plan, make_plan
from enetcli.recipe.terms import Term
from enetcli.rundir.run import Run

Pieces = list[FittedTerm]
"""What adds up to one term's effect: its encoding, and its missing flag if it has one."""


@dataclass(frozen=True)
class TermFits:
    name: str
    main: Pieces
    """Of the refitted model; before a refit, the mean of the folds' models."""
    folds: list[Pieces]
    parent: Pieces | None
    """Of the model that a scheduled refit follows."""

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return next(piece.term.encodings for piece in self.main if not isinstance(piece.term.encodings[0], Flag))

    @property
    def is_kept(self) -> bool:
        return _is_kept(self.main)

    @property
    def kept_in(self) -> int:
        """The number of folds."""
        return sum(map(_is_kept, self.folds))


def _is_kept(pieces: Pieces) -> bool:
    return any(piece.coefficients.any() for piece in pieces)


def effect(pieces: Pieces, columns: Sequence[Coded], weight: Floats) -> Floats:
    """The term's part of the linear predictor in each row of the columns, less its weighted mean."""
    total = np.zeros(len(weight))
    for piece in pieces:
        if piece.coefficients.any():
            total += piece.term.effect_of(columns, piece.coefficients)
    return total - float(np.average(total, weights=weight))


def _by_fold(rows: list[dict[str, Any]], value: str) -> dict[tuple[int, Any], dict[tuple[str, str | None], float]]:
    found: dict[tuple[int, Any], dict[tuple[str, str | None], float]] = defaultdict(dict)
    for row in rows:
        found[row["repeat"], row["fold"]][row["term"], row["level"]] = row[value]
    return found


def _fold_models(run: Run, plan: Plan) -> list[Pieces]:
    learned = run.table("cv/preprocessing.parquet")
    fills = _by_fold(learned.filter(learned["quantity"].to_numpy() == "impute").to_pylist(), "value")
    coefficients = _by_fold(run.table("cv/coefficients.parquet").to_pylist(), "coefficient")
    linear: dict[tuple[str, float | None], Term] = {}  # folds with the same fill share a term
    models = []
    for fold in run.json("cv/encodings.json"):
        key, terms = (fold["repeat"], fold["fold"]), [Term.from_json(stored) for stored in fold["terms"]]
        for part in plan.linear:
            for name in part.columns:
                fill = fills[key].get((name, None))
                if (name, fill) not in linear:
                    linear[name, fill] = Term((Linear(name, part.preparation(fill)),))
                terms.append(linear[name, fill])
        own = coefficients[key]
        models.append(
            [FittedTerm(term, np.array([own.get((term.name, level), 0.0) for level in term.labels])) for term in terms]
        )
    return models


def _mean(models: list[Pieces]) -> Pieces:
    """Folds that learned the same encoding share a piece."""
    total: dict[Term, Floats] = {}
    for piece in (piece for model in models for piece in model):
        total[piece.term] = total.get(piece.term, 0.0) + piece.coefficients
    return [FittedTerm(term, summed / len(models)) for term, summed in total.items()]


def _by_term(model: Pieces) -> dict[tuple[str, ...], Pieces]:
    found: dict[tuple[str, ...], Pieces] = defaultdict(list)
    for piece in model:
        found[tuple(encoding.column for encoding in piece.term.encodings)].append(piece)
    return found


def term_fits(run: Run, model: Model | None, parent: Model | None) -> list[TermFits]:
    schema = Schema.from_json(run.record)
    models = _fold_models(run, make_plan(run.spec, schema.matched, schema.readings)) if run.has("cv") else []
    main, folds = _by_term(model.terms if model else _mean(models)), [*map(_by_term, models)]
    earlier = _by_term(parent.terms) if parent else {}
    return [
        TermFits(own[0].term.name, own, [fold[key] for fold in folds], earlier.get(key)) for key, own in main.items()
    ]
