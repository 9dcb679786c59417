"""Short runs of the simulations in tests/benchmarks/uncertainty.py."""

import numpy as np
import pytest
from scipy import stats

import enetcli
from enetcli.fitting.selection import paired_summary
from tests.benchmarks.uncertainty import OUTCOMES, called_different, interval_coverage, nested_trial, repeated
from tests.conftest import run_command
from tests.runs.support import SPEC, make_run, portfolio, spec_with


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr("enetcli.fitting.bootstrap.MOST_DRAWS", 200)


@pytest.mark.parametrize("outcome", ["gamma sizes", "lognormal sizes", "claim counts"])
def test_the_intervals_that_are_given_cover(outcome):
    given, covered = interval_coverage(*OUTCOMES[outcome], rows=300, trials=90)
    assert given["deviance"] > 30 and covered.total() >= 0.9 * given.total()
    assert outcome != "lognormal sizes" or not given["rmse"]


def test_an_interval_of_even_errors_is_close_to_students(tmp_path):
    frame = portfolio(4000)
    result = enetcli.evaluate_test(make_run(tmp_path, SPEC, frame))
    test = frame[frame.holdout == 1]
    errors = np.abs(test.claims - enetcli.load_model(tmp_path / "run").predict(test).prediction)
    error = stats.sem(errors - result["mae"] * test.years) / test.years.mean()
    assert np.array(result["intervals"]["mae"]) - result["mae"] == pytest.approx(
        [-1.96 * error, 1.96 * error], rel=0.15
    )


def test_five_groups_get_no_interval_and_are_told_why(tmp_path):
    frame = portfolio().assign(
        broker=lambda rows: rows.policy % 5 + 5 * rows.holdout + 10 * rows.fold * (1 - rows.holdout)
    )
    run = make_run(tmp_path, spec_with(data=SPEC["data"] | {"group": "broker"}), frame)
    result = enetcli.evaluate_test(run)
    assert not any(result["intervals"].values()) and result["no_interval"].keys() == result["intervals"].keys()
    assert "only 5 groups" in run_command("evaluate-test", run).stdout


def test_equally_good_recipes_are_seldom_called_different():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(2000, 1, 1)), rng.normal(size=(2000, 1, 5))
    summaries = [paired_summary(gaps, np.ones((1, 5))) for gaps in 0.45 * shared + own]
    assert np.mean([abs(mean) > 2 * se for mean, se in summaries]) <= 0.075


def test_a_better_recipe_is_found():
    assert repeated(called_different, 6, 10, (0.7, 0)).all()


def test_the_nested_loss_is_above_the_selected_one():
    selected, nested, _ = repeated(nested_trial, 8).mean(axis=0)
    assert nested > selected + 0.01
