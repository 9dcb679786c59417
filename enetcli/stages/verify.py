"""`verify-run`: audit a run, level by level. Nothing in it is changed."""

import re
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from enetcli.audit import design, numbers
from enetcli.audit.files import SHORTEST_HASH, check_files
from enetcli.audit.findings import Findings
from enetcli.audit.optimal import Objective, check_optimal
from enetcli.audit.subject import Subject
from enetcli.data import Source
from enetcli.dataset.load import Schema, load_development, load_test
from enetcli.errors import InputError
from enetcli.rundir.run import MANIFEST, MODEL, SPEC, Run
from enetcli.rundir.writing import LIBRARIES, software
from enetcli.stages.evaluate import test_files
from enetcli.stages.session import start_workers
from enetcli.stages.sources import StrPath, data_record, difference, find_sources, splitter_of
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


def _read(found: Findings, run: Run, workers: Workers, sources: dict[str, Source], is_same_software: bool) -> Subject:
    """Read the data afresh, and compare it with the run's record of it."""
    splitter, schema = splitter_of(run), Schema.from_json(run.record)
    moved = [role for role, source in sources.items() if source.sha256() != run.inputs[role]["sha256"]]
    # Patterns and types are settled again from the very same bytes. Another file may hold other columns besides.
    given = schema if moved or not run.has("cv") else None
    dataset = load_development(workers, splitter, sources["data"], given, sources.get("test"))
    for prefix in ("", "test_"):
        if how := difference(run, dataset.facts, prefix, prefix):
            found.fail(str(sources.get(prefix[:-1], sources["data"]).path), how)
    if not found.differences:
        fresh = data_record(dataset)
        free = ("order", "test_order", "test_content", "file_rows", "filtered_rows") if moved else ()
        kept = [key for key in fresh if key not in free]
        found.values(run.record_name, *({k: own.get(k) for k in kept} for own in (run.record, fresh)), design.REORDERED)
    if moved and not found.differences:
        order = "the same order" if dataset.facts["order"] == run.record["order"] else "another order"
        found.notes.append(f"The {' and '.join(moved)} file has other bytes, but holds the same rows, in {order}.")
    test = load_test(workers, splitter, sources.get("test", sources["data"]), schema) if run.has("test") else None
    return Subject(run, dataset, test, is_same_software and not moved)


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
    run: Run, workers: Workers, sources: dict[str, Source], environment: list[dict[str, Any]], rtol: float | None
) -> dict[str, Any]:
    """Each later level's findings, or the reason why it has none. Without `rtol` the numbers are left out."""
    found, settled = Findings(), None
    with found.reading("the data"):
        subject = _read(found, run, workers, sources, all(item["name"] == "parallel" for item in environment))
    if not found.differences:
        with found.reading("cv"):
            settled = _design(found, subject)
    if settled is None:
        return {"design": found} | dict.fromkeys(LEVELS[2:], "the run's rows and folds are not at hand")
    levels: dict[str, Any] = {"design": found, "optimal": "there is no refit yet", "numbers": "--quick leaves it out"}
    if run.has("refit"):
        optimal = levels["optimal"] = Findings()
        with optimal.reading(MODEL):
            violation = check_optimal(optimal, settled[1], subject.model, *subject.pair)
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
            sources = find_sources(opened, data, test_data)
        except (InputError, LookupError, TypeError):
            if not files.differences:
                raise
        if sources is not None:
            levels |= _audit(opened, workers, sources, environment, None if quick else rtol)
    return _outcome(opened, levels, environment, rtol)
