"""The files and the result of a refit stage, which `refit` and `refit --new-data` share."""

from typing import Any

from enetcli.dataset.load import Dataset
from enetcli.monitor.profile import deciles, profile
from enetcli.monitor.sketch import sketch
from enetcli.rundir.acceptance import FAILED_GATES, missed
from enetcli.rundir.run import DRIFT, Run
from enetcli.tuning.final import Final


def row_sketch(dataset: Dataset) -> str:
    return sketch(dataset, "id" if dataset.spec.data.id else "content")


def refit_files(dataset: Dataset, final: Final, gates: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "model.json": final.model.to_json() | ({FAILED_GATES: missed(gates)} if missed(gates) else {}),
        "coefficients.parquet": final.coefficients,
        "preprocessing.parquet": final.preprocessing,
        "profile.parquet": profile(dataset, deciles(dataset)),
        "rows.json": {"sketch": row_sketch(dataset)},
        "fit.json": final.summary | {"gates": gates},
    }


def refit_outcome(run: Run, was_done: bool) -> dict[str, Any]:
    run.confirm("refit/fit.json")
    fit: dict[str, Any] = run.json("refit/fit.json")
    facts = {"run": str(run.path), "hash": run.stage_hash("refit"), "already_done": was_done}
    lineage = {} if run.has("cv") else {"parent": run.record["parent"], "drift": run.json(DRIFT)}
    counts = {name: run.record[name] for name in ("rows", "test_rows")}
    return facts | fit | counts | lineage | {"passed": not missed(fit["gates"])}
