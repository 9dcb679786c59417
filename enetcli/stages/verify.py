"""`verify-run`: audit a run, level by level. Nothing in it is changed."""

import re
from contextlib import nullcontext
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from enetcli.arrays import Keys
from enetcli.audit import design, monitoring, numbers
from enetcli.audit.files import SHORTEST_HASH, check_files
from enetcli.audit.findings import Findings
from enetcli.audit.optimal import Objective, check_optimal
from enetcli.audit.subject import Subject
from enetcli.dataset.load import Dataset, Schema, load_development, load_test
from enetcli.errors import InputError
from enetcli.rundir.run import MANIFEST, MODEL, SPEC, Run
from enetcli.rundir.writing import LIBRARIES, software
from enetcli.stages.evaluate import test_files
from enetcli.stages.refitted import row_sketch
from enetcli.stages.session import start_workers
from enetcli.stages.sources import (
    RESERVED,
    Sources,
    StrPath,
    data_record,
    difference,
    find_source,
    find_test_file,
    reserved_keys,
    splitter_of,
    stored_reserved,
)
from enetcli.tuning.folds import Folding
from enetcli.tuning.training import Recipes, outline
from enetcli.workers import Workers

LEVELS = ("files", "design", "optimal", "numbers")


def _installed(name: str, loaded: dict[str, str]) -> str | None:
    try:
        return loaded.get(name) or (version(name) if name in LIBRARIES else None)
    except PackageNotFoundError:
        return None


def _environment(run: Run, workers: Workers) -> list[dict[str, Any]]:
    """How the software and threads differ from each stage's."""
    loaded, parallel, listed = software(), workers.describe(), []
    for stage in run.stages:
        manifest = run.manifest(stage)
        then = manifest["software"] | {"parallel": manifest["parallel"]}
        now = {name: _installed(name, loaded) for name in manifest["software"]} | {"parallel": parallel}
        listed += [{"stage": stage, "name": k, "then": then[k], "now": now[k]} for k in then if then[k] != now[k]]
    return listed


def _is_same_software(environment: list[dict[str, Any]]) -> bool:
    """The number of threads never changes a result."""
    return all(item["name"] == "parallel" and {*item["then"], *item["now"]} == {"jobs"} for item in environment)


def _check_record(found: Findings, run: Run, dataset: Dataset, inherited: Keys | None, is_moved: bool) -> None:
    fresh = data_record(dataset)
    free = ("order", "test_order", "test_content", "file_rows", "filtered_rows") if is_moved else ()
    stored = {key: run.record.get(key) for key in fresh if key not in free}
    found.values(run.record_name, stored, {key: fresh[key] for key in stored}, design.REORDERED)
    reserved, kept = reserved_keys(dataset, inherited), stored_reserved(run)
    if reserved is not None and (
        kept is None or len(kept) != len(reserved) or not (is_moved or (kept == reserved).all())
    ):
        found.fail(run.first(RESERVED), "it does not list the rows that are reserved")
    if run.has("refit") and run.json("refit/rows.json") != {"sketch": row_sketch(dataset)}:
        found.fail("refit/rows.json", "it is not a sample of the development rows")


def _read(found: Findings, run: Run, workers: Workers, sources: Sources, is_same_software: bool) -> Subject:
    """Read the data afresh, and compare it with the run's record of it."""
    splitter, schema = splitter_of(run), Schema.from_json(run.record)
    digests = {role: own["sha256"] for role, own in sources.identities().items()}
    moved = [role for role, digest in digests.items() if digest != run.inputs[role]["sha256"]]
    # Patterns and types are settled again from the very same bytes. Another file may hold other columns besides.
    given = schema if moved or not run.has("cv") else None
    dataset = load_development(workers, splitter, sources.data, given, sources.test)
    for prefix, source in (("", sources.data), ("test_", sources.test or sources.data)):
        if how := difference(run, dataset.facts, prefix, prefix):
            found.fail(str(source.path), how)
    is_same_rows = not found.differences
    if is_same_rows:
        _check_record(found, run, dataset, splitter.inherited, bool(moved))
    for role in moved if is_same_rows else ():
        order = "order" if role == "data" else "test_order"
        same = "the same" if dataset.facts.get(order) == run.record.get(order) else "another"
        found.notes.append(f"{getattr(sources, role).path} has other bytes, but the same rows, in {same} order.")
    test = load_test(workers, splitter, sources.test or sources.data, schema) if run.has("test") else None
    read = {own["sha256"] for stage in run.stages[1:] for own in run.manifest(stage)["inputs"].values()}
    return Subject(run, dataset, test, is_same_software and not moved and read <= {*digests.values()})


def _design(found: Findings, subject: Subject) -> tuple[list[Folding], Objective]:
    run, foldings = subject.run, []
    if run.has("cv"):
        foldings = design.check_folds(found, subject)
        recipes = design.check_preprocessing(found, subject, foldings)
    else:
        recipes = Recipes.learn(outline(subject.development))
    objective = Objective(subject.development, recipes.learned[-1], recipes.ridge_divisor(-1))
    if run.has("cv"):
        with found.reading("cv"):
            design.check_grid(found, subject, objective)
            design.check_selection(found, subject, foldings)
    if run.has("refit"):
        with found.reading(MODEL):
            design.check_refit(found, subject, recipes, objective)
        with found.reading("refit"):
            monitoring.check_drift(found, subject)
    if run.has("test"):
        with found.reading("test"):
            monitoring.check_assessment(found, subject)
    return foldings, objective


def _numbers(subject: Subject, foldings: list[Folding], rtol: float) -> Findings:
    found, run = Findings(), subject.run
    if run.has("cv"):
        with found.reading("cv"):
            numbers.check_cv(found, subject, foldings, rtol)
    if run.has("refit"):
        with found.reading("refit"):
            numbers.check_model(found, subject, rtol)
    if subject.test is not None:
        with found.reading("test"):
            numbers.check_test(found, subject, test_files(subject.test, subject.model), rtol)
    return found


def _audit(
    run: Run, workers: Workers, sources: Sources, environment: list[dict[str, Any]], rtol: float | None
) -> dict[str, Any]:
    """Each later level's findings, or the reason why it has none. Without `rtol` the numbers are left out."""
    found, settled = Findings(), None
    # On a cluster, a file that cannot be read says more about the workers than about the run.
    with nullcontext() if workers.is_remote else found.reading("the data"):
        subject = _read(found, run, workers, sources, _is_same_software(environment))
    if not found.differences:
        with found.reading("cv"):
            settled = _design(found, subject)
    if settled is None:
        return {"design": found} | dict.fromkeys(LEVELS[2:], "the run's rows and folds are not at hand")
    levels: dict[str, Any] = {"design": found, "optimal": "there is no refit yet", "numbers": "--quick leaves it out"}
    if run.has("refit"):
        optimal = levels["optimal"] = Findings()
        with optimal.reading(MODEL):
            violation = check_optimal(optimal, settled[1], subject.model, *run.pair)
            optimal.largest = 0.0 if optimal.differences else violation
    if rtol is not None:
        levels["numbers"] = _numbers(subject, settled[0], rtol)
    return levels


def _outcome(run: Run, levels: dict[str, Any], environment: list[dict[str, Any]], rtol: float) -> dict[str, Any]:
    shown = {
        name: own.to_json() if isinstance(own, Findings) else {"status": "skipped", "reason": own}
        for name, own in levels.items()
    }
    failed = [name for name in LEVELS if shown[name]["status"] == "failed"]
    below = LEVELS[: LEVELS.index(failed[0])] if failed else LEVELS
    held = [name for name in below if shown[name]["status"] == "passed"]
    return {
        "run": str(run.path),
        "hash": run.hash if (run.path / run.stages[-1] / MANIFEST).is_file() else None,
        "stages": run.stages,
        "passed": not failed,
        "level": held[-1] if held else None,
        "identical": "numbers" in held and levels["numbers"].largest == 0,
        "rtol": rtol,
        "levels": shown,
        "environment": environment,
    }


def verify_run(
    run: StrPath,
    quick: bool = False,
    rtol: float = 1e-6,
    expect: str | None = None,
    data: StrPath | None = None,
    test_data: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """`expect` is a run hash that was noted elsewhere. `data` and `test_data` are the run's files in a new place."""
    if expect is not None and not re.fullmatch(rf"[0-9a-fA-F]{{{SHORTEST_HASH},64}}", expect):
        raise InputError(f"--expect is {expect!r}.\nGive a run's hash, or its first {SHORTEST_HASH} digits or more.")
    if not 0 <= rtol < 1:
        raise InputError(f"--rtol is {rtol}.\nGive a relative difference from 0 to below 1, such as 1e-6.")
    opened = Run.find(run)
    files, environment = check_files(opened, expect), list[dict[str, Any]]()
    levels: dict[str, Any] = {"files": files} | dict.fromkeys(LEVELS[1:], "the run's record or data cannot be read")
    with start_workers(jobs, scheduler) as workers:
        sources = None
        with files.reading(f"{SPEC} or {MANIFEST}"):
            environment, _, _ = _environment(opened, workers), opened.spec, opened.inputs["data"]["sha256"]
        try:
            sources = Sources(find_source(opened, "data", data), find_test_file(opened, test_data))
        except (InputError, LookupError, TypeError):
            if not files.differences:
                raise
        if sources is not None:
            levels |= _audit(opened, workers, sources, environment, None if quick else rtol)
    return _outcome(opened, levels, environment, rtol)
