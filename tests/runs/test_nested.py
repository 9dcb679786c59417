"""tuning.nested, against whole runs on each fold's training rows."""

import numpy as np
import pytest

import enetcli
from enetcli.errors import InputError
from tests.report.support import Page
from tests.runs.support import assert_verifies, failed, forge, make_run, portfolio, read, spec_with

TUNING = {"alpha": [0.2, 1], "lambda": [0.2, 0.1, 0.05, 0.02, 0.005]}
FRAME = portfolio(600).assign(fold=np.arange(600) % 5 + 1)
SEARCHED = [{"columns": ["power", "region", "years"]}, {"interact": "auto"}]


@pytest.mark.parametrize(
    ("tuning", "sections", "outer"),
    [
        ({}, {}, [1, 2, 3, 4, 5]),
        ({"select": "1se", "loss": "gini"}, {"recipe": SEARCHED}, [1, 2, 3, 4, 5]),
        ({}, {"folds": {"column": "fold", "forward": True}}, [4, 5]),
    ],
)
def test_each_fold_is_scored_by_what_its_training_rows_select(tmp_path, tuning, sections, outer):
    sections = sections | {"test": None}
    run = make_run(tmp_path, spec_with(tuning=TUNING | tuning | {"nested": True}, **sections), FRAME)
    nested, losses = (
        read(run / "cv/nested.json"),
        read(run / "cv/losses.parquet").set_index(["fold", "alpha", "lambda"]),
    )
    assert [fold["fold"] for fold in nested["folds"]] == outer
    for fold in nested["folds"]:
        label = fold["fold"]
        training = FRAME[FRAME.fold < label if "folds" in sections else FRAME.fold != label]
        alone = enetcli.cv(spec_with(tuning=TUNING | tuning, **sections), tmp_path / str(label), data=training)
        assert (fold["alpha"], fold["lambda"]) == (alone["alpha"], alone["lambda"])
        assert fold["loss"] == losses.loss[label, alone["alpha"], alone["lambda"]]
    values, weights = zip(*((fold["loss"], fold["weight"]) for fold in nested["folds"]), strict=True)
    assert nested["mean"] == pytest.approx(np.average(values, weights=weights))
    assert assert_verifies(run)["identical"]


@pytest.mark.parametrize(
    ("level", "name", "keys"), [("design", "cv/nested.json", ["mean"]), ("numbers", "cv/nested.parquet", [0, "mean"])]
)
def test_it_is_reported_and_audited(tmp_path, level, name, keys):
    run = make_run(tmp_path, spec_with(tuning=TUNING | {"nested": True}, folds={"k": 3, "repeats": 2}))
    assert "Nested deviance" in Page.of(run).text and len(read(run / "cv/nested.json")["folds"]) == 6
    forge(run, name, *keys, change=lambda value: value * 1.001)
    assert failed(enetcli.verify_run(run)) == [level]


def test_two_folds_leave_nothing_to_select_on(tmp_path):
    with pytest.raises(InputError, match="too few folds"):
        make_run(tmp_path, spec_with(tuning=TUNING | {"nested": True}, folds={"k": 2}))
