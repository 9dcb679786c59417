"""verify-run against edited runs, most of them with every hash mended."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

import enetcli
from enetcli.errors import InputError, TooLargeError, UnfinishedError
from tests.runs.support import (
    SPEC,
    assert_verifies,
    failed,
    forge,
    make_run,
    mend_hashes,
    portfolio,
    read,
    saved,
    spec_with,
    visible,
)


def nudged(value):
    return value * 1.0001


def test_an_honest_run_is_bit_identical_and_unchanged(finished):
    before = visible(finished)
    result = assert_verifies(finished, jobs=3, rtol=0)
    assert (result["level"], result["identical"]) == ("numbers", True)
    assert {item["name"] for item in result["environment"]} <= {"parallel"}
    assert assert_verifies(finished, quick=True)["level"] == "optimal"
    assert visible(finished) == before


@pytest.mark.parametrize(
    ("level", "name", "keys", "change"),
    [
        ("design", "cv/folds.parquet", (7, "fold"), lambda fold: fold % 3 + 1),
        ("design", "cv/folds.parquet", (7, "policy"), lambda policy: policy + 1000),
        ("design", "cv/folds.parquet", (7, "row"), lambda row: row + 1000),
        ("design", "cv/folds.parquet", (7, "weight"), nudged),
        ("design", "cv/preprocessing.parquet", ("quantity == 'impute'", "value"), nudged),
        ("design", "cv/encodings.json", (0, "terms", 0, 0, "breaks", 0), nudged),
        ("design", "cv/models.json", (0, "intercept"), nudged),
        ("design", "cv/models.json", (1, "terms", 0, "fills", 0), nudged),
        ("design", "cv/models.json", (2, "terms", 1, "encodings", 0, "breaks", 0), nudged),
        ("design", "cv/models.json", (0, "lambda"), nudged),
        ("design", "cv/models.json", (0, "fold"), lambda fold: fold + 1),
        ("design", "cv/losses.parquet", (3, "loss"), nudged),
        ("design", "cv/losses.parquet", (3, "weight"), nudged),
        ("design", "cv/summary.parquet", (2, "lambda"), nudged),
        ("design", "cv/summary.parquet", (2, "se"), nudged),
        ("design", "cv/selection.json", ("mean",), nudged),
        ("design", "cv/selection.json", ("lambda",), nudged),
        ("design", "cv/data.json", ("weight",), nudged),
        ("design", "cv/reserved.parquet", (0, "key"), lambda key: key + np.uint64(1)),
        ("design", "refit/coefficients.parquet", (1, "coefficient"), nudged),
        ("design", "refit/preprocessing.parquet", ("quantity == 'scale'", "value"), nudged),
        ("design", "refit/profile.parquet", (0, "share"), nudged),
        ("design", "refit/model.json", ("terms", 0, "encodings", 0, "preparation", "fill"), nudged),
        ("design", "refit/model.json", ("exposure",), lambda name: None),
        ("design", "test/metrics.json", ("untouched",), lambda untouched: False),
        ("optimal", "refit/model.json", ("terms", 0, "coefficients", 0), lambda value: value * (1 + 1e-7)),
        ("optimal", "refit/model.json", ("intercept",), lambda value: value + 1e-7),
        ("numbers", "cv/losses.parquet", (3, "nonzero"), lambda count: count + 1),
        ("numbers", "cv/predictions.parquet", (5, "prediction"), nudged),
        ("numbers", "cv/coefficients.parquet", (1, "coefficient"), nudged),
        ("numbers", "cv/paths.parquet", (5, "standardized"), nudged),
        ("numbers", "test/metrics.json", ("gini",), nudged),
        ("numbers", "test/metrics.json", ("intervals", "mae", 0), nudged),
        ("numbers", "test/predictions.parquet", (5, "rate"), nudged),
    ],
)
def test_one_edited_value_is_caught(run, level, name, keys, change):
    forge(run, name, *keys, change=change)
    result = enetcli.verify_run(run, quick=level != "numbers")
    assert level in failed(result) and "files" not in failed(result) and not result["passed"]


def test_a_finding_says_where_and_by_how_much_and_rtol_applies(run):
    forge(run, "test/metrics.json", "mae", change=nudged)
    result = enetcli.verify_run(run)
    (found,) = result["levels"]["numbers"]["differences"]
    assert (found["where"], found["size"], result["level"]) == ("test/metrics.json mae", pytest.approx(1e-4), "optimal")
    assert not assert_verifies(run, rtol=1e-3)["identical"]


def test_forgeries_are_caught_on_reordered_data_too(run, tmp_path):
    data = saved(portfolio().sample(frac=1, random_state=0), tmp_path / "moved.csv")
    forge(run, "cv/predictions.parquet", 5, "prediction", change=lambda value: 1.01 * value)
    forge(run, "cv/coefficients.parquet", 1, "standardized", change=lambda value: 1.1 * value)
    found = enetcli.verify_run(run, data=data)["levels"]["numbers"]["differences"]
    assert [item["where"] for item in found] == ["cv/predictions.parquet prediction", "cv/coefficients.parquet"]


def test_the_folds_average_is_not_the_refit(run):
    folds, model = read(run / "cv/coefficients.parquet"), read(run / "refit/model.json")
    table = read(run / "refit/coefficients.parquet")
    mean = folds.fillna("").groupby(["term", "level"]).coefficient.sum() / 3
    average = iter([mean.get(key, 0.0) for key in zip(table.term, table.level.fillna(""), strict=True)])
    model["intercept"] = next(average)
    for term in model["terms"]:
        term["coefficients"] = [next(average) for _ in term["coefficients"]]
    (run / "refit/model.json").write_text(json.dumps(model))
    mend_hashes(run)
    assert "optimal" in failed(enetcli.verify_run(run, quick=True))


def test_a_model_fitted_with_the_test_rows_fails(run, tmp_path):
    enetcli.refit(run, new_data=saved(portfolio(), tmp_path / "all.csv"), out=tmp_path / "leak", release_test=True)
    for name in ("model.json", "coefficients.parquet", "preprocessing.parquet", "fit.json"):
        shutil.copy(tmp_path / "leak/refit" / name, run / "refit")
    mend_hashes(run)
    assert failed(enetcli.verify_run(run, quick=True)) == ["design", "optimal"]


def test_other_folds_fail_though_they_select_the_same_pair(tmp_path):
    tuning = {"alpha": 0.5, "lambda": [0.01]}
    one, two = (make_run(tmp_path, spec_with(folds={"k": 3, "seed": k}, tuning=tuning), name=f"r{k}") for k in (1, 2))
    for path in (two / "cv").glob("*.parquet"):
        shutil.copy(path, one / "cv")
    mend_hashes(one)
    assert enetcli.verify_run(one, quick=True)["levels"]["design"]["differences"][0]["where"] == "cv/folds.parquet"


def test_every_file_is_in_the_hash_chain(finished, tmp_path):
    for number, name in enumerate(sorted(visible(finished))):
        run = shutil.copytree(finished, tmp_path / str(number))
        content = (run / name).read_bytes()
        (run / name).write_bytes(content[: len(content) // 2]) if number % 2 else (run / name).unlink()
        assert "files" in failed(enetcli.verify_run(run, quick=True)), name


def test_a_stray_file_and_a_stage_from_another_run_fail(run, tmp_path):
    (run / "cv/extra.json").write_text("{}")
    shutil.rmtree(run / "refit")
    shutil.copytree(make_run(tmp_path, SPEC) / "refit", run / "refit")
    found = enetcli.verify_run(run, quick=True)["levels"]["files"]["differences"]
    assert [item["where"] for item in found] == ["cv/extra.json", "refit/manifest.json", "test/manifest.json"]


def test_expect_ties_the_run_to_a_noted_hash(run):
    early, late = enetcli.refit(run)["hash"], enetcli.evaluate_test(run)["hash"]
    assert assert_verifies(run, quick=True, expect=late[:12])["hash"] == late
    assert "does not cover test" in assert_verifies(run, quick=True, expect=early)["levels"]["files"]["notes"][0]
    forge(run, "cv/manifest.json", "created", change=lambda time: "2001-01-01T00:00:00+00:00")
    assert failed(enetcli.verify_run(run, quick=True, expect=late)) == ["files"]
    with pytest.raises(InputError, match="--expect"):
        enetcli.verify_run(run, expect="")


def test_other_software_is_listed_and_fails_nothing(run):
    forge(run, "cv/manifest.json", "software", "numpy", change=lambda version: "1.0")
    assert ("cv", "numpy", "1.0") in [tuple(item.values())[:3] for item in assert_verifies(run)["environment"]]


def lower_every_loss(run, factor):
    for name, columns in (("losses", ["loss"]), ("summary", ["mean", "se"])):
        table = read(path := run / f"cv/{name}.parquet")
        table.assign(**{column: factor * table[column] for column in columns}).to_parquet(path, index=False)
    selection = read(run / "cv/selection.json")
    for row in (selection, selection["best"], *selection["by_alpha"]):
        row.update(mean=factor * row["mean"], se=factor * row["se"])
    (run / "cv/selection.json").write_text(json.dumps(selection))
    mend_hashes(run)


@pytest.mark.parametrize("loss", ["deviance", "mae", "gini"])
def test_a_run_cannot_loosen_its_audit_and_quick_checks_its_losses(tmp_path, loss):
    spec = spec_with(model={"family": "poisson", "tolerance": 0.01}, tuning=SPEC["tuning"] | {"loss": loss})
    run = make_run(tmp_path, spec)
    forge(run, "cv/manifest.json", "software", "numpy", change=lambda version: "1.0")
    assert_verifies(run)
    lower_every_loss(run, 0.9999)
    assert failed(enetcli.verify_run(run, quick=True)) == ["design"]
    assert_verifies(run, rtol=1e-3)
    lower_every_loss(run, 0.92)
    assert failed(enetcli.verify_run(run)) == ["design", "numbers"]


def test_quick_checks_the_test_metrics_and_reports_missed_gates(tmp_path):
    run = make_run(tmp_path, spec_with(gates={"test": {"gini": {"at_least": 0.99}}}))
    result = assert_verifies(run, quick=True)
    assert [gate["name"] for gate in result["missed_gates"]] == ["gini"]
    assert "A test gate was missed" in result["levels"]["design"]["notes"][0]
    forge(run, "test/metrics.json", "deviance", change=nudged)
    assert failed(enetcli.verify_run(run, quick=True)) == ["design"]


@pytest.mark.parametrize("problem", [ValueError("a bug"), pa.ArrowMemoryError(), TooLargeError("needs 9 GB")])
@pytest.mark.parametrize("where", ["numbers.cross_validate", "rereading.load_development", "optimal.column_sums"])
def test_the_audits_own_failure_is_not_the_runs(finished, monkeypatch, where, problem):
    def fail(*arguments, **options):
        raise problem

    monkeypatch.setattr(f"enetcli.audit.{where}", fail)
    with pytest.raises(UnfinishedError if isinstance(problem, TooLargeError) else type(problem)):
        enetcli.verify_run(finished)


def test_the_tie_rule_is_stated_without_a_tie(finished):
    selection = read(finished / "cv/selection.json")
    assert selection["tied"] == 1 and "larger lambda" in selection["tie_break"]
