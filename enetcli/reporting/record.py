"""What the page quotes from a run's files, and what in them needs attention."""

from typing import Any

import numpy as np

from enetcli.rundir.acceptance import describe_gate, find_acceptance, missed
from enetcli.rundir.run import DRIFT, MODEL, SPEC, Run
from enetcli.stages.cv import cautions
from enetcli.tuning.losses import RANKED
from enetcli.tuning.records import INTERCEPT

MOST_COEFFICIENTS, MOST_SPEC_CHARACTERS = 300, 12_000


def _folds(run: Run) -> list[dict[str, Any]]:
    """Each fold's weight and loss at the selected pair."""
    selection, losses = run.json("cv/selection.json"), run.table("cv/losses.parquet")
    chosen = (losses["alpha"].to_numpy() == selection["alpha"]) & (losses["lambda"].to_numpy() == selection["lambda"])
    return list(losses.filter(chosen).to_pylist())


def _grid(run: Run) -> list[tuple[float, int, float, float]]:
    """Each alpha, with the number of its lambdas, the least and the greatest."""
    summary = run.table("cv/summary.parquet")
    alphas, lambdas = summary["alpha"].to_numpy(), summary["lambda"].to_numpy()
    by_alpha = {alpha: lambdas[alphas == alpha] for alpha in np.unique(alphas).tolist()}
    return [(alpha, len(own), own.min(), own.max()) for alpha, own in by_alpha.items()]


def _coefficients(run: Run) -> list[dict[str, Any]]:
    """The intercept and the largest of the others, in the model's order."""
    table = run.table("refit/coefficients.parquet")
    size = np.where(table["term"].to_numpy() == INTERCEPT, np.inf, np.abs(table["standardized"].to_numpy()))
    largest = np.sort(np.argsort(-size, kind="stable")[: MOST_COEFFICIENTS + 1])
    return list(table.take(largest[size[largest] > 0]).to_pylist())


def _attention(run: Run, fit: dict[str, Any] | None, metrics: dict[str, Any] | None) -> list[str]:
    found = []
    if fit and (gates := missed(fit["gates"])):
        acceptance = find_acceptance(run.path / MODEL)
        outcome = (
            f"It was accepted all the same on {acceptance['time'][:10]}, for this reason: {acceptance['reason']}"
            if acceptance
            else "The model cannot be used until a reason is recorded with enetcli promote --accept."
        )
        found.append(f"A refit gate failed: {'; '.join(map(describe_gate, gates))}. {outcome}")
    if metrics:
        found += [f"A test gate failed: {describe_gate(gate)}." for gate in missed(metrics["gates"])]
        found += [] if metrics["untouched"] else [metrics["ledger"]["meaning"]]
    return found + (cautions(run) if run.has("cv") else [])


def read_record(run: Run) -> dict[str, Any]:
    """The parts of a stage that the run lacks are None, or empty."""

    def optional(name: str) -> Any:
        return run.json(name) if run.has(name.partition("/")[0]) and run.records(name) else None

    has_cv, text = run.has("cv"), (run.path / SPEC).read_text(encoding="utf-8")
    fit, metrics = optional("refit/fit.json"), optional("test/metrics.json")
    return {
        "name": run.path.resolve().name,
        "spec": run.spec,
        "spec_text": text[:MOST_SPEC_CHARACTERS],
        "spec_is_cut": len(text) > MOST_SPEC_CHARACTERS,
        "data": run.record,
        "inputs": run.inputs,
        "hash": run.hash,
        "stages": [run.manifest(stage) | {"hash": run.stage_hash(stage)} for stage in run.stages],
        "selection": optional("cv/selection.json"),
        "is_ranked": run.spec.tuning.loss in RANKED,
        "folds": _folds(run) if has_cv else [],
        "lambdas": _grid(run) if has_cv else [],
        "fit": fit,
        "drift": optional(DRIFT),
        "gates": [(stage, gate) for stage, own in (("refit", fit), ("test", metrics)) if own for gate in own["gates"]],
        "coefficients": _coefficients(run) if run.has("refit") else [],
        "metrics": metrics,
        "attention": _attention(run, fit, metrics),
    }
