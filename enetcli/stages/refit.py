"""`refit`: fit the selected pair, unchanged, to all the development rows."""

from typing import Any

from enetcli.rundir.run import Run
from enetcli.rundir.writing import writing
from enetcli.stages.session import start_workers
from enetcli.stages.sources import StrPath, reload_development
from enetcli.tuning.final import Final, fit_final


def refit_files(final: Final) -> dict[str, Any]:
    return {
        "model.json": final.model.to_json(),
        "coefficients.parquet": final.coefficients,
        "preprocessing.parquet": final.preprocessing,
        "fit.json": final.summary,
    }


def _outcome(run: Run, was_done: bool) -> dict[str, Any]:
    facts = {"run": str(run.path), "hash": run.stage_hash("refit"), "already_done": was_done}
    return facts | run.json("refit/fit.json") | {"rows": run.record["rows"], "test_rows": run.record["test_rows"]}


def refit(
    run: StrPath, data: StrPath | None = None, jobs: int | None = None, scheduler: str | None = None
) -> dict[str, Any]:
    """`data` is the run's data in a new place."""
    opened = Run.open(run)
    if opened.has("refit"):
        return _outcome(opened, was_done=True)
    with writing(opened.path) as writer:
        if opened.has("refit"):
            return _outcome(opened, was_done=True)
        opened.confirm("cv/selection.json")
        selection = opened.json("cv/selection.json")
        with start_workers(jobs, scheduler) as workers:
            dataset, source = reload_development(opened, workers, data)
            final = fit_final(dataset, selection["alpha"], selection["lambda"])
            writer.commit("refit", refit_files(final), {"data": source}, workers)
    return _outcome(opened, was_done=False)
