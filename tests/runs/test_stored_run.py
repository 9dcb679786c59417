"""Runs, models and ledgers that an earlier release wrote must still open. See store_release.py."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import enetcli
from enetcli.runs.fold_models import read_fold_models
from enetcli.runs.run import Run
from tests.export.scorers import read_table, table_rates
from tests.runs.store_release import RELEASED
from tests.runs.support import assert_verifies, failed, forge, mend_hashes, read, visible

STORED = Path(__file__).with_name("stored")
DATA_OF_RUN = {"tweedie": "data.csv", "logged": "data.csv", "scheduled": "newer.csv"}


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def released(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "released")


def test_the_stored_run_verifies_scores_and_is_refitted(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    data = STORED / "data.csv"
    assert assert_verifies(run, data=data)["level"] == "numbers"
    enetcli.predict(run, data, tmp_path / "scored.parquet")
    stored, scored = read(run / "test/predictions.parquet"), read(tmp_path / "scored.parquet").set_index("row")
    assert scored.prediction[stored.row].tolist() == pytest.approx(stored.prediction.tolist(), rel=1e-12)
    enetcli.report(run, tmp_path / "report.html", data=data)
    assert enetcli.refit(run, new_data=data, out=tmp_path / "next")["drift"]["prediction_change"] < 1e-7


@pytest.mark.parametrize("name", DATA_OF_RUN)
def test_a_released_run_serves_every_command_and_is_left_as_it_was(released, tmp_path, name):
    run, data, newer = released / name, released / DATA_OF_RUN[name], read(released / f"{name}-prices.parquet")
    before, frame = visible(run), pd.read_csv(released / "newer.csv")
    assert assert_verifies(run, data=data)["level"] == "numbers"
    for model in (enetcli.open_run(run).model, enetcli.load_model(run / "refit/model.json")):
        pd.testing.assert_frame_equal(model.predict(released / "newer.csv"), newer, rtol=1e-12)
    enetcli.export(run, tmp_path / "tariff.csv")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    np.testing.assert_allclose(table_rates(read_table(tmp_path / "tariff.csv"), rows), newer["rate"], rtol=1e-9)
    enetcli.report(run, tmp_path / "report.html", data=data)
    assert "region" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert enetcli.refit(run, new_data=data, out=tmp_path / "next")["drift"]["prediction_change"] < 1e-7
    assert_verifies(tmp_path / "next")
    enetcli.promote(run, tmp_path / "live")
    assert visible(run) == before


@pytest.mark.parametrize("name", ["tweedie", "logged"])
def test_its_fold_models_are_those_of_a_run_made_today(released, tmp_path, name):
    enetcli.cv(Run.open(released / name).spec, out=tmp_path / "today", data=released / "data.csv")
    pairs = zip(*(read_fold_models(Run.open(run)) for run in (released / name, tmp_path / "today")), strict=True)
    for old, new in pairs:
        assert (old.name, [fitted.term for fitted in old.model.terms]) == (new.name, [f.term for f in new.model.terms])
        numbers = ([model.smearing, model.intercept, *model.coefficients] for model in (old.model, new.model))
        np.testing.assert_allclose(*numbers, rtol=1e-4, atol=1e-5)


def test_a_run_that_stopped_after_cv_is_finished_today(released):
    run, data = released / "tweedie", released / "data.csv"
    coefficients, metrics = read(run / "refit/coefficients.parquet"), read(run / "test/metrics.json")
    for stage in ("refit", "test"):
        shutil.rmtree(run / stage)
    enetcli.refit(run, data=data)
    assessed = enetcli.evaluate_test(run, data=data)
    pd.testing.assert_frame_equal(read(run / "refit/coefficients.parquet"), coefficients, rtol=1e-6, atol=1e-8)
    assert assessed["deviance"] == pytest.approx(metrics["deviance"], rel=1e-7)
    assert_verifies(run, data=data)
    # The released ledger remembers the looks at these rows.
    assert (assessed["ledger"]["entries"], assessed["untouched"]) == (2, False)


def test_a_forged_fold_is_caught_in_a_released_run_too(released):
    forge(released / "tweedie", "cv/coefficients.parquet", 0, "coefficient", change=lambda value: 1.1 * value)
    assert failed(enetcli.verify_run(released / "tweedie", data=released / "data.csv"))


def test_claiming_an_older_format_does_not_hide_a_forged_fold_model(run):
    forge(run, "cv/models.json", 0, "intercept", change=lambda value: value + 1)
    forge(run, "cv/manifest.json", "format", change=lambda _: 1)
    mend_hashes(run)
    assert failed(enetcli.verify_run(run))


def test_a_released_run_keeps_its_defaults_and_its_refit_is_no_new_look(released):
    run, data, old = released / "tweedie", released / "data.csv", Run.open(released / "tweedie").spec
    assert (old.model.standardize, old.model.balance) == (True, False)
    ledger = released / "test-looks.jsonl"
    ledger.write_text(ledger.read_text().splitlines(keepends=True)[0])
    enetcli.refit(run, new_data=data, out=released / "next")
    assert enetcli.evaluate_test(released / "next")["untouched"]


def test_a_released_run_of_a_spec_that_is_now_refused_still_verifies(tmp_path):
    """It counts exposure twice, misspells a filter, reverses monotone, and tunes by the Gini of a negative total.

    A test row's level is in another case, and a test gate was missed.
    """
    folder = shutil.copytree(STORED.with_name("stored-mistakes"), tmp_path / "stored")
    run, data = folder / "run", folder / "data.csv"
    assert assert_verifies(run, data=data)["level"] == "numbers"
    assert any("can reverse" in finding for finding in enetcli.report(run, data=data)["attention"])
    enetcli.promote(run, tmp_path / "live", accept="as it was")
    assert len(enetcli.open_run(run).model.predict(data)) == 200
