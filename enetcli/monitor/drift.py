"""How far a model and its data have moved from an earlier one's."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enetcli.arrays import Floats
from enetcli.dataset.load import Dataset
from enetcli.dataset.shard import Shard
from enetcli.model.model import Model
from enetcli.monitor.profile import edges_of, profile, stability
from enetcli.recipe.encodings import OTHER, Levels, in_order

Label = tuple[str, str | None]


@np.errstate(all="ignore")
def change_sums(old: Floats, new: Floats, weight: Floats) -> Floats:
    """The sums of w, of w |new / old - 1|, of w old and of w new, over rows with weight."""
    parts = 1.0, np.where(old == new, 0.0, np.abs(new / old - 1)), old, new
    return np.array([(weight * part)[weight > 0].sum() for part in parts])


def ratio(top: float, bottom: float) -> float | None:
    """None where it is not defined, as against a prediction of 0."""
    return float(top / bottom) if bottom and math.isfinite(top / bottom) else None


def _change(shard: Shard, old: Model, new: Model) -> Floats:
    before, after = (model.rate(model.predictor(shard.frame, shard.response.offset)) for model in (old, new))
    return change_sums(before, after, shard.response.weight)


def coefficients(model: Model) -> dict[Label, float]:
    return {
        (fitted.term.name, label): value
        for fitted in model.terms
        for label, value in zip(fitted.term.labels, fitted.coefficients.tolist(), strict=True)
    }


def coefficient_moves(old: Model, new: Model, preprocessing: pa.Table) -> list[dict[str, Any]]:
    """Of the columns that both models have, largest first. `move` is (new - old) x the column's new scale."""
    scales = preprocessing.filter(pc.field("quantity") == "scale").to_pydict()
    scale = dict(zip(zip(scales["term"], scales["level"], strict=True), scales["value"], strict=True))
    before = coefficients(old)
    moves: list[dict[str, Any]] = [
        {"term": key[0], "level": key[1], "old": before[key], "new": value, "move": (value - before[key]) * scale[key]}
        for key, value in coefficients(new).items()
        if before.get(key, value) != value
    ]
    return sorted(moves, key=lambda item: -abs(item["move"]))


def _levels(model: Model) -> dict[str, set[str]]:
    """The levels that each factor had on the development rows, before pooling."""
    return {
        own.column: {*own.levels, *own.pooled, *filter(None, [own.reference])} - {OTHER}
        for fitted in model.terms
        for own in fitted.term.encodings
        if isinstance(own, Levels) and own.breaks is None
    }


def measure_drift(
    dataset: Dataset, old: Model, old_profile: pa.Table, new: Model, preprocessing: pa.Table
) -> dict[str, Any]:
    """refit/drift.json. `dataset` and `preprocessing` are the new model's."""
    weight, change, _, _ = np.sum(dataset.workers.map(_change, [(shard, old, new) for shard in dataset.shards]), axis=0)
    psi = stability(old_profile, profile(dataset, edges_of(old_profile)))
    moves, before = coefficient_moves(old, new, preprocessing), _levels(old)
    levels = {
        name: {"new": in_order([*(after - before[name])]), "vanished": in_order([*(before[name] - after)])}
        for name, after in _levels(new).items()
        if after != before[name]
    }
    return {
        "prediction_change": ratio(change, weight),
        "max_psi": max(psi.values()),
        "max_coefficient_move": abs(moves[0]["move"]) if moves else 0.0,
        **{f"{kind}_levels": sum(len(own[kind]) for own in levels.values()) for kind in ("new", "vanished")},
        "psi": psi,
        "levels": levels,
        "coefficients": moves,
    }
