"""`check`: validate a spec and its data, and say what `cv` would fit. Nothing is fitted, and no kernel is loaded."""

from collections import Counter
from typing import Any

from enetcli.dataset.load import load_development
from enetcli.dataset.split import Splitter
from enetcli.recipe.encodings import Flag
from enetcli.spec import AutoGrid, Spec, load_spec
from enetcli.stages.sources import Sources, StrPath
from enetcli.tuning.folds import Folding, assign_folds
from enetcli.tuning.training import Outline, outline
from enetcli.workers import Workers


def _folds(folding: Folding) -> list[dict[str, Any]]:
    rows, weights = folding.sums[:2].tolist()
    return [
        {
            "repeat": folding.repeat,
            "fold": label,
            "rows": int(rows[k]),
            "weight": weights[k],
            "validated": k >= folding.validated[0],
        }
        for k, label in enumerate(folding.labels)
    ]


def _terms(found: Outline) -> list[dict[str, Any]]:
    """As all the development rows encode them, in the recipe's order."""
    plan = found.dataset.plan
    encodes = {name: part.encode for part in plan.parts for name in part.columns}
    columns = Counter(plan.linear_names)
    for term in found.chosen[-1][1]:
        columns[term.name] += term.width
        if isinstance(term.encodings[0], Flag):
            encodes[term.name] += " + missing flag"
    return [
        {"term": name, "encode": encodes.get(name, "interaction"), "columns": columns[name]}
        for name in dict.fromkeys([*plan.order, *columns])
    ]


def check(spec: StrPath | Spec, jobs: int | None = None) -> dict[str, Any]:
    """Raise what `cv` would raise before it fits; or else give the rows, folds, terms and memory of the job."""
    declared = spec if isinstance(spec, Spec) else load_spec(spec)
    sources = Sources.of(declared)
    with Workers(jobs) as workers:
        dataset = load_development(workers, Splitter(declared), sources.data, test_source=sources.test)
        foldings = assign_folds(dataset)
        outlines = [outline(dataset, folding.codes, folding.training) for folding in foldings]
    grids = [lambdas for _, lambdas in declared.tuning.grid]
    return {
        "family": declared.model.family,
        "target": declared.data.target,
        "data": {name: value for name, value in dataset.facts.items() if isinstance(value, int | float)},
        "folds": [fold for folding in foldings for fold in _folds(folding)],
        "terms": _terms(outlines[0]),
        "columns": outlines[0].memory.columns,
        "candidates": sum(grid.count if isinstance(grid, AutoGrid) else len(grid) for grid in grids),
        "memory_bytes": max(own.memory.total for own in outlines),
    }
