"""A run that an earlier release wrote must still open."""

import shutil

import pytest

import enetcli
from tests.runs.make_stored_run import STORED
from tests.runs.support import assert_verifies, read


def test_the_stored_run_verifies_scores_and_is_refitted(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    data = STORED / "data.csv"
    assert assert_verifies(run, data=data)["level"] == "numbers"
    enetcli.predict(run, data, tmp_path / "scored.parquet")
    stored, scored = read(run / "test/predictions.parquet"), read(tmp_path / "scored.parquet").set_index("row")
    assert scored.prediction[stored.row].tolist() == pytest.approx(stored.prediction.tolist(), rel=1e-12)
    assert enetcli.refit(run, new_data=data, out=tmp_path / "next")["drift"]["prediction_change"] < 1e-7
