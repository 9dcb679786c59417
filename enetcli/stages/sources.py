"""The files that a run reads: recording them when it starts, and finding the same rows again later."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enetcli.data import Source, open_source
from enetcli.dataset.load import Dataset, Schema, load_development, load_test
from enetcli.dataset.split import Splitter
from enetcli.errors import InputError
from enetcli.rundir.run import SPEC, Run
from enetcli.spec import ReadOptions, Spec
from enetcli.workers import Workers

StrPath = str | Path


@dataclass(frozen=True)
class Sources:
    data: Source
    test: Source | None
    folds: Source | None

    @classmethod
    def of(cls, spec: Spec) -> "Sources":
        test_path = spec.test.path if spec.test else None
        return cls(
            open_source(spec.data.path, spec.data.read),
            open_source(test_path, spec.data.read) if test_path else None,
            open_source(spec.folds.path, ReadOptions()) if spec.folds.path else None,
        )

    def identities(self) -> dict[str, Any]:
        """For a manifest's `inputs`."""
        return {role: identity(source) for role, source in vars(self).items() if source}

    def confirm_unchanged(self) -> None:
        for source in filter(None, vars(self).values()):
            source.confirm_unchanged()


def identity(source: Source) -> dict[str, str]:
    return {"path": str(source.path.absolute()), "sha256": source.sha256()}


def data_record(dataset: Dataset) -> dict[str, Any]:
    """The first stage's data.json."""
    return dataset.facts | dataset.schema.to_json()


def find_source(run: Run, role: str, given: StrPath | None) -> Source:
    """The run's data file or test file: where it was given, or else where it was."""
    path, flag = Path(given or run.inputs[role]["path"]), "--data" if role == "data" else "--test-data"
    if not path.exists():
        raise InputError(f"The run's {role} file is not at {path}.\nGive its place with {flag}.")
    return open_source(path.absolute(), run.spec.data.read)


def find_sources(run: Run, data: StrPath | None, test_data: StrPath | None) -> dict[str, Source]:
    given = {"data": data} | ({"test": test_data} if _has_test_file(run) else {})
    return {role: find_source(run, role, path) for role, path in given.items()}


def splitter_of(run: Run) -> Splitter:
    return Splitter(run.spec)


def difference(run: Run, facts: dict[str, Any], prefix: str = "", found_prefix: str = "") -> str | None:
    """How some rows differ from those that the run recorded under this prefix. Where there are ids, order is free."""
    record, what = run.record, "test rows" if prefix else "development rows"
    rows, content, order = (facts.get(found_prefix + name) for name in ("rows", "content", "order"))
    if rows != record[prefix + "rows"]:
        return f"it has {rows:,} {what}, and the run had {record[prefix + 'rows']:,}"
    if record.get(prefix + "content") is None:  # there were none, or they could not be read and have been mended
        return None
    if content != record[prefix + "content"]:
        return f"values in its {what} are not those that the run read"
    if order != record[prefix + "order"] and not run.spec.data.id:
        return f"the order of its {what} changed, and without data.id rows are known by their place alone"
    return None


def _changed(run: Run, source: Source, how: str) -> InputError:
    return InputError(
        f"{source.path} has changed since {run.stages[0]}: {how}.\nGive the original with --data or --test-data. "
        f"To fit the selected pair to newer data, run `enetcli refit {run.path} --new-data FILE --out RUN2`."
    )


def _has_test_file(run: Run) -> bool:
    return "test" in run.inputs


def reload_development(run: Run, workers: Workers, data: StrPath | None) -> tuple[Dataset, dict[str, str]]:
    """The run's development rows, and the identity of the file that they came from. Other rows are refused."""
    run.confirm(SPEC, run.record_name)
    source = find_source(run, "data", data)
    found = identity(source)
    is_known = found["sha256"] == run.inputs["data"]["sha256"]
    dataset = load_development(workers, Splitter(run.spec), source, Schema.from_json(run.record), is_known=is_known)
    if not is_known:
        how = difference(run, dataset.facts)
        if how := how or (None if _has_test_file(run) else difference(run, dataset.facts, "test_", "test_")):
            raise _changed(run, source, how)
    return dataset, found


def reload_test(
    run: Run, workers: Workers, data: StrPath | None, test_data: StrPath | None
) -> tuple[Dataset, dict[str, str]]:
    """The same for its test rows."""
    run.confirm(SPEC, run.record_name)
    if test_data and not _has_test_file(run):
        raise InputError(
            f"{run.path} reserves its test rows within the data file, so --test-data has no meaning.\nUse --data."
        )
    source = find_source(run, "test", test_data) if _has_test_file(run) else find_source(run, "data", data)
    found = identity(source)
    dataset = load_test(workers, Splitter(run.spec), source, Schema.from_json(run.record))
    if how := difference(run, dataset.facts, "test_"):
        raise _changed(run, source, how)
    return dataset, found
