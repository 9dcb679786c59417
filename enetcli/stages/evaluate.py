"""`evaluate-test`: score the refitted model on the reserved rows. Nothing is fitted."""

from typing import Any

import pyarrow as pa

from enetcli.dataset.load import Dataset
from enetcli.dataset.shard import Shard
from enetcli.errors import InputError
from enetcli.model.model import Model, load_model
from enetcli.model.predictions import prediction_columns, row_table
from enetcli.monitor.gates import judge
from enetcli.monitor.ledger import describe_look, record_look
from enetcli.notices import log
from enetcli.rundir.acceptance import missed
from enetcli.rundir.run import MODEL, Run
from enetcli.rundir.writing import writing
from enetcli.stages.sources import StrPath, reload_test
from enetcli.tuning.metrics import Scored, assess
from enetcli.workers import Workers


def _score(shard: Shard, model: Model) -> tuple[pa.Table, Scored]:
    exposure, eta = shard.response.exposure, model.predictor(shard.frame, shard.response.offset)
    columns = prediction_columns(
        model.family, model.target_transform, model.smearing, eta, exposure, exposure is not None
    )
    return row_table(shard.rows, shard.ids, columns), Scored.of(shard, eta, shard.unit)


def test_files(dataset: Dataset, model: Model) -> dict[str, Any]:
    if not dataset.weighted_rows:
        raise InputError(f"{dataset.spec.where('test')}: no test row has any weight, so there is nothing to assess.")
    tables, parts = zip(*dataset.workers.map(_score, [(shard, model) for shard in dataset.shards]), strict=True)
    metrics = assess(dataset.workers, model, Scored.joined(list(parts)), dataset.spec.data.group or "row")
    gates = judge(dataset.spec.gates.test, metrics)
    capped = {name: value for name, value in dataset.facts.items() if name.startswith("capped")}
    # Ids that are text in any piece are text in all.
    schema = max((table.schema for table in tables), key=lambda schema: schema.types.count(pa.string()))
    return {
        "metrics.json": metrics | {"zero_weight_rows": dataset.facts["zero_weight_rows"], **capped, "gates": gates},
        "predictions.parquet": pa.concat_tables(table.cast(schema) for table in tables),
    }


def _outcome(run: Run, was_done: bool) -> dict[str, Any]:
    run.confirm("test/metrics.json")
    facts = {"run": str(run.path), "hash": run.stage_hash("test"), "already_done": was_done}
    metrics: dict[str, Any] = run.json("test/metrics.json")
    selection = run.json("cv/selection.json") if run.has("cv") else None
    if not metrics["untouched"]:
        log.warning("%s", metrics["ledger"]["meaning"])
    selected = selection and {key: selection[key] for key in ("loss", "mean", "se")}
    return facts | metrics | {"cv": selected, "passed": not missed(metrics["gates"])}


def _again(run: Run, data: StrPath | None, test_data: StrPath | None, jobs: int | None) -> dict[str, Any]:
    if data is not None or test_data is not None:
        with Workers(jobs) as workers:
            reload_test(run, workers, data, test_data)
    return _outcome(run, was_done=True)


def evaluate_test(
    run: StrPath, data: StrPath | None = None, test_data: StrPath | None = None, jobs: int | None = None
) -> dict[str, Any]:
    """`data` and `test_data` are the run's files in a new place."""
    opened = Run.open(run)
    opened.require("refit")
    if opened.has("test"):
        return _again(opened, data, test_data, jobs)
    if not opened.record["test_rows"]:
        why = ": --release-test gave them up" if opened.record.get("parent", {}).get("released_test") else ""
        raise InputError(
            f"{opened.path} has no test rows{why}.\nReserve some under the spec's `test` key, and run cv again."
        )
    with writing(opened.path) as writer, Workers(jobs) as workers:
        if opened.has("test"):
            return _again(opened, data, test_data, jobs)
        opened.confirm(MODEL)
        model = load_model(opened.path / MODEL)
        dataset, source = reload_test(opened, workers, data, test_data)
        files = test_files(dataset, model)
        # The look is entered before its figures can be seen, so that no crash can hide it.
        files["metrics.json"] |= record_look(opened, describe_look(opened, dataset, model))
        writer.commit("test", files, {"test": source}, workers)
    return _outcome(opened, was_done=False)
