"""Scoring files that are not like the training file."""

import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from tests.conftest import run_command, write_job
from tests.fitting.support import job, toy


@pytest.fixture
def run(tmp_path):
    """Trained on a file with a title, whose layout the spec gives."""
    frame = toy().replace({"colour": {"teal": "grün"}})
    spec = write_job(tmp_path, job(data={"path": "data.csv", "id": "id", "read": {"skip": 1, "delimiter": "|"}}), frame)
    (tmp_path / "data.csv").write_text("Extract\n" + frame.to_csv(sep="|", index=False), encoding="utf-8")
    enetcli.cv(spec, out=tmp_path / "run")
    enetcli.refit(tmp_path / "run")
    return tmp_path / "run"


def scored(run, data, **options):
    enetcli.predict(run, data, run.parent / "scored.parquet", **options)
    return pd.read_parquet(run.parent / "scored.parquet")


def test_a_file_of_another_layout_or_encoding_scores_the_same(run, tmp_path):
    wanted, frame = scored(run, tmp_path / "data.csv"), pd.read_csv(tmp_path / "data.csv", sep="|", skiprows=1)
    frame.to_csv(tmp_path / "plain.csv", index=False)
    pd.testing.assert_frame_equal(scored(run, tmp_path / "plain.csv"), wanted)

    frame.to_csv(tmp_path / "windows.csv", index=False, encoding="cp1252")
    words = "predict", run, tmp_path / "windows.csv", "--out", tmp_path / "windows.parquet"
    refused = run_command(*words)
    assert refused.returncode == 2 and "encoding" in refused.stderr
    assert run_command(*words, "--encoding", "cp1252").returncode == 0
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "windows.parquet"), wanted)


def test_ids_that_turn_into_text_in_a_later_piece(run, tmp_path, monkeypatch):
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 100)
    frame = toy().astype({"id": str})
    frame.loc[230, "id"] = "Q7"
    frame.to_csv(tmp_path / "new.csv", index=False)
    assert scored(run, tmp_path / "new.csv")["id"].tolist() == frame["id"].tolist()


@pytest.mark.parametrize("name", ["data.csv", "new.csv", "run/cv/predictions.parquet"])
def test_the_output_never_replaces_data_or_a_record(run, tmp_path, name):
    toy().to_csv(tmp_path / "new.csv", index=False)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="would change"):
        enetcli.predict(run, tmp_path / "new.csv", tmp_path / name)
    assert (tmp_path / name).read_bytes() == before
