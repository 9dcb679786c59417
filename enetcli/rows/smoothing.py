"""The strength of `penalty: smooth`, which lambda cannot serve: it is chosen on the same folds, by the same loss."""

import math
from dataclasses import replace

import numpy as np

from enetcli.fitting.crossval import cross_validate, fit_each
from enetcli.fitting.scoring import Scores, score
from enetcli.fitting.selection import ChosenSmoothing, greatest_best, summarise
from enetcli.rows.folds import Folding
from enetcli.rows.load import Dataset
from enetcli.rows.parameter import with_parameter
from enetcli.rows.planning import make_search

DECADES, USUAL_DECADE = range(-5, 3), -1
"""The candidates, and the strength at which a pair is first selected, as powers of ten beside the loss's curvature."""


def choose_smoothing(dataset: Dataset, foldings: list[Folding]) -> ChosenSmoothing:
    """Select a pair at the usual strength, on the first repeat's folds, and try every strength at that pair."""
    sets, totals, likelihood = foldings[0].sets, foldings[0].totals, dataset.plan.likelihood
    eta = likelihood.eta_of(np.array([totals.events.sum() / totals.weight.sum()]))
    middle = round(math.log10(likelihood.expected_curvature(eta)[0]))
    usual, *candidates = (float(f"1e{middle + decade}") for decade in (USUAL_DECADE, *DECADES))
    dataset, search = replace(dataset, plan=replace(dataset.plan, relax=(1.0,))), make_search(dataset.spec)
    selection = cross_validate(dataset.rows, with_parameter(dataset, "smoothing", usual).plan, [sets], search).selection
    search, losses = replace(search, candidates=[(selection["alpha"], [selection["lambda"]])]), list[float | None]()
    for strength in candidates:
        (parts,) = fit_each(dataset.rows, with_parameter(dataset, "smoothing", strength).plan, [sets], search)
        scores = Scores.joined([score(paths, search.loss) for paths in parts])
        (mean,), _ = summarise([(scores.losses, scores.weights)])
        losses.append(None if math.isnan(mean) else float(mean))
    return ChosenSmoothing(value=greatest_best(candidates, losses, search.loss), candidates=candidates, losses=losses)
