"""What one training set learned and fitted, as tables."""

from typing import Any

import numpy as np
import pyarrow as pa

from enetcli.arrays import Floats
from enetcli.recipe.encodings import Levels, Spline, Steps
from enetcli.tuning.training import Recipes

INTERCEPT, TARGET = "(intercept)", "(target)"
PREPROCESSING = pa.schema({"term": pa.string(), "level": pa.string(), "quantity": pa.string(), "value": pa.float64()})


def column_labels(training: Recipes, k: int) -> tuple[pa.Array, pa.Array]:
    """The term and the level of each column."""
    linear, terms = training.linear_names, training.learned[k].terms
    names = pa.array([term.name for term in terms for _ in range(term.width)], pa.string())
    levels = pa.array([label for term in terms for label in term.labels], pa.string())
    return pa.concat_arrays([linear, names]), pa.concat_arrays([pa.nulls(len(linear), pa.string()), levels])


def _center(training: Recipes, k: int) -> Floats:
    return training.learned[k].center * training.outline.dataset.spec.model.intercept + 0.0


def coefficient_table(training: Recipes, k: int, intercept: float, beta: Floats) -> pa.Table:
    """The standardised intercept is the linear predictor where every column is at its centre."""
    term, level = column_labels(training, k)
    centred = intercept + float((beta * _center(training, k)).sum())
    columns = {
        "term": pa.concat_arrays([pa.array([INTERCEPT]), term]),
        "level": pa.concat_arrays([pa.nulls(1, pa.string()), level]),
        "coefficient": np.append(intercept, beta) + 0.0,
        "standardized": np.append(centred, beta * training.learned[k].scale) + 0.0,
    }
    return pa.table(columns)


def _choices(training: Recipes, k: int) -> list[tuple[str, str | None, str, Any]]:
    rows: list[tuple[str, str | None, str, Any]] = []
    for term in training.learned[k].terms:
        (encoding, *others), name = term.encodings, term.name
        if others or not isinstance(encoding, Levels | Steps | Spline):
            continue
        if encoding.preparation and encoding.preparation.fill is not None:
            rows.append((name, None, "impute", encoding.preparation.fill))
        if isinstance(encoding, Spline):
            rows += [(name, None, "low", encoding.knots[0]), (name, None, "high", encoding.knots[-1])]
        cuts = encoding.knots[1:-1] if isinstance(encoding, Spline) else encoding.breaks or ()
        rows += [(name, None, "break", cut) for cut in cuts]
        if isinstance(encoding, Levels):
            rows += [(name, level, "pooled", 1.0) for level in encoding.pooled]
            rows += [(name, encoding.reference, "reference", 1.0)] * (encoding.reference is not None)
    if training.outline.dataset.spec.model.standardize_target:
        rows.append((TARGET, None, "scale", training.ridge_divisor(k)))
    return rows


def preprocessing_table(training: Recipes, k: int) -> pa.Table:
    """Every value that was learned: term, level, quantity and value."""
    learned, (term, level) = training.learned[k], column_labels(training, k)
    fills = np.append(learned.fills, np.full(len(term) - len(learned.fills), np.nan))
    quantities = {"impute": fills, "center": _center(training, k), "scale": learned.scale}
    quantities["constant"] = np.where(learned.spread > 0, np.nan, 1.0)
    tables = []
    for quantity, values in quantities.items():
        if (is_given := ~np.isnan(values)).any():
            table = pa.table([term, level, pa.repeat(quantity, len(term)), values], schema=PREPROCESSING)
            tables.append(table if is_given.all() else table.filter(is_given))
    choices = _choices(training, k)
    return pa.concat_tables([pa.table([[row[j] for row in choices] for j in range(4)], schema=PREPROCESSING), *tables])
