"""`refit`: fit the selected pair, unchanged, to all the development rows."""

from typing import Any

from enetcli.errors import InputError
from enetcli.rundir.run import Run
from enetcli.rundir.writing import writing
from enetcli.stages.refitted import refit_files, refit_outcome
from enetcli.stages.scheduled import refit_on_new_data
from enetcli.stages.session import start_workers
from enetcli.stages.sources import StrPath, reload_development
from enetcli.tuning.final import fit_final


def _again(run: Run, data: StrPath | None, jobs: int | None, scheduler: str | None) -> dict[str, Any]:
    if data is not None:
        with start_workers(jobs, scheduler) as workers:
            reload_development(run, workers, data)
    return refit_outcome(run, was_done=True)


def refit(
    run: StrPath,
    data: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    new_data: StrPath | None = None,
    out: StrPath | None = None,
    test_data: StrPath | None = None,
    release_test: bool = False,
    snapshot: bool = False,
) -> dict[str, Any]:
    """`data` is the run's data in a new place. With `new_data`, the result is a new run, `out`."""
    opened = Run.open(run)
    if new_data is not None:
        if out is None or data is not None:
            raise InputError("--new-data makes a new run.\nName it with --out, and leave out --data.")
        return refit_on_new_data(opened, new_data, out, test_data, release_test, snapshot, jobs, scheduler)
    flags = {"--out": out, "--test-data": test_data, "--release-test": release_test, "--snapshot": snapshot}
    if idle := [flag for flag, value in flags.items() if value]:
        raise InputError(f"{idle[0]} has a meaning only with --new-data.\nAdd --new-data FILE, or leave it out.")
    if opened.has("refit"):
        return _again(opened, data, jobs, scheduler)
    with writing(opened.path) as writer:
        if opened.has("refit"):
            return _again(opened, data, jobs, scheduler)
        opened.confirm("cv/selection.json")
        with start_workers(jobs, scheduler) as workers:
            dataset, source = reload_development(opened, workers, data)
            files = refit_files(dataset, fit_final(dataset, *opened.pair), gates=[])
            writer.commit("refit", files, {"data": source}, workers)
    return refit_outcome(opened, was_done=False)
