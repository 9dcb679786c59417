import numpy as np
import pytest
from scipy import stats

import enetcli
from enetcli.cli import comparison
from tests.conftest import write_job
from tests.runs.support import make_run, portfolio, read, saved, spec_with

SMALLER = spec_with(recipe=[{"columns": "region"}], tuning={"alpha": 1, "lambda": [0.01]})


def compared(*runs):
    result = enetcli.compare(*runs)
    return result, comparison.compare(result)


def test_a_run_does_not_differ_from_its_copy(finished, run):
    result, text = compared(finished, run)
    assert result["settings"] == result["coefficients"]["moves"] == [] and "Settings: the same" in text
    assert result["paired"]["difference"] == result["predictions"]["prediction_change"] == 0


def test_the_paired_difference_of_two_recipes(finished, tmp_path):
    other = make_run(tmp_path, SMALLER, portfolio().sample(frac=1, random_state=0).assign(extra=1))
    result, text = compared(finished, other)
    losses, rates = [], []
    rows = saved(portfolio().query("holdout == 0"), tmp_path / "rows.csv")
    for own in (finished, other):
        table = read(own / "cv/losses.parquet")
        losses.append(table[table["lambda"] == read(own / "cv/selection.json")["lambda"]].set_index("fold"))
        enetcli.predict(own, rows, tmp_path / "scored.parquet")
        rates.append(read(tmp_path / "scored.parquet").rate)
    gaps, weights = losses[1].loss - losses[0].loss, losses[0].weight
    mean = np.average(gaps, weights=weights)
    assert result["paired"]["difference"] == pytest.approx(mean)
    variance = np.average((gaps - mean) ** 2, weights=weights) * 3 / 2 * (1 / 3 + 1 / 2)
    assert result["paired"]["se"] == pytest.approx(np.sqrt(variance) * stats.t.ppf(1 - 0.075 / 2, 2) / 2)
    change = np.average(abs(rates[1] / rates[0] - 1), weights=portfolio().query("holdout == 0").years)
    assert result["predictions"]["prediction_change"] == pytest.approx(change)
    assert result["data"]["only_first"] == ["age", "power"] and "recipe.age" in text


def test_before_a_refit_the_out_of_fold_predictions_are_compared(finished, tmp_path):
    enetcli.cv(write_job(tmp_path, SMALLER, portfolio()), out=tmp_path / "run")
    result, text = compared(finished, tmp_path / "run")
    old, new = (read(own / "cv/predictions.parquet").prediction for own in (finished, tmp_path / "run"))
    assert result["predictions"]["prediction_change"] == pytest.approx(abs(new / old - 1).mean())
    assert result["coefficients"] is None and "no refit yet" in text


@pytest.mark.parametrize(
    ("sections", "frame", "why"),
    [
        ({"folds": {"k": 3}}, portfolio(), "the folds differ"),
        ({"tuning": {"loss": "mae", "lambda": [0.1]}}, portfolio(), "losses are different"),
        ({"model": {"family": "tweedie", "power": 1.5}}, portfolio(), "losses are different"),
        ({}, portfolio().assign(claims=lambda own: own.claims + (own.policy < 9)), "rows differ"),
    ],
)
def test_no_paired_difference_without_the_same_rows_folds_and_loss(finished, tmp_path, sections, frame, why):
    result, text = compared(finished, make_run(tmp_path, spec_with(**sections), frame, assess=False))
    assert result["paired"] is None and why in text


def test_a_scheduled_refit_against_its_parent(finished, tmp_path):
    data = saved(portfolio(500, seed=2), tmp_path / "new.csv")
    drift = enetcli.refit(finished, new_data=data, out=tmp_path / "next")["drift"]
    result, text = compared(finished, tmp_path / "next")
    assert result["predictions"]["prediction_change"] == pytest.approx(drift["prediction_change"])
    data.unlink()
    assert "no folds" in text and "is not at" in compared(finished, tmp_path / "next")[1]
