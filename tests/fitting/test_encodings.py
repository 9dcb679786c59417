"""One battery of tests, run on every recipe key."""

import shutil

import numpy as np
import pandas as pd
import pytest

import enetcli
from tests import oracle
from tests.fitting.support import Run, assert_same_model, job, toy

STEPS = {"columns": "age", "encode": "steps", "breaks": [22, 25, 33]}
SPLINE = {"columns": "x", "encode": "spline", "bands": 3}
RECIPES = {
    "linear": [{"columns": ["x", "age"]}],
    "boolean": [{"columns": "young"}],
    "impute mean": [{"columns": "gappy", "impute": "mean"}],
    "impute median, flag": [{"columns": "gappy", "impute": "median", "flag_missing": True, "monotone": "increasing"}],
    "impute, clip, log": [{"columns": "gappy", "impute": 0, "clip": [0.5, None], "transform": "log"}],
    "log1p and sqrt": [{"columns": "u", "transform": "log1p"}, {"columns": "age", "transform": "sqrt"}],
    "onehot": [{"columns": ["shade", "kind"]}],
    "onehot of numbers": [{"columns": "age", "clip": [20, 30], "encode": "onehot"}],
    "min_weight": [{"columns": "shade", "min_weight": 45}],
    "reference": [{"columns": "colour", "reference": "green"}],
    "bins": [{"columns": "age", "encode": "bins", "breaks": [22, 25.5, 33]}],
    "bins by bands": [{"columns": "gappy", "impute": 2, "encode": "bins", "bands": 4}],
    "steps": [STEPS],
    "steps by bands": [{"columns": "u", "transform": "log", "encode": "steps", "bands": 5}],
    "steps at all values": [{"columns": "age", "clip": [None, 30], "encode": "steps", "breaks": "all"}],
    "monotone": [STEPS | {"monotone": "increasing"}, {"columns": "x", "monotone": "decreasing"}, {"columns": "u"}],
    "spline": [SPLINE],
    "spline of a log": [{"columns": "u", "transform": "log", "encode": "spline", "breaks": [1, 2.5]}],
    "bounds": [{"columns": ["x", "colour"], "coefficient_bounds": [-0.05, 0.1]}],
    "penalty factors": [{"columns": "x", "penalty_factor": 4}, {"columns": "colour", "penalty_factor": 0}],
    "not standardised": [{"columns": ["colour", "age"], "standardize": False}, {"columns": "x"}],
    "pattern": [{"columns": "x", "clip": [-1, 1]}, {"columns": "[xuwk]*"}],
    "factor by factor": [{"columns": "colour", "min_weight": 45}, STEPS, {"interact": ["colour", "age"]}],
    "factor by spline": [{"columns": "kind", "penalty_factor": 0}, SPLINE, {"interact": ["kind", "x"]}],
    "number by number": [
        {"columns": "gappy", "impute": "mean", "flag_missing": True},
        {"columns": "x", "monotone": "increasing"},
        {"interact": ["x", "gappy"], "keep_monotone": False},
    ],
    "monotone by factor": [
        {"columns": "kind"},
        {"columns": "age", "encode": "steps", "breaks": [22, 30], "monotone": "decreasing"},
        {"interact": ["kind", "age"]},
    ],
}


@pytest.fixture(scope="module", params=RECIPES)
def run(request, tmp_path_factory):
    frame = toy().assign(young=lambda rows: rows["age"] < 25)
    spec = job(RECIPES[request.param], "poisson", alpha=0.3, data={"weight": "w"})
    return Run(tmp_path_factory.mktemp("encoding"), spec, frame)


@pytest.fixture(scope="module")
def problem(run):
    return oracle.Problem(run.spec, run.frame)


def test_the_refit_is_optimal_on_the_dense_matrix(run, problem):
    assert set(run.coefficients) == {oracle.INTERCEPT, *problem.recipe.labels}
    run.assert_optimal()
    standardised = oracle.by_label(run.table("refit/coefficients"), "standardized")
    beta = problem.recipe.coefficients(run.table("refit/coefficients"))[1]
    assert [standardised[label] for label in problem.recipe.labels] == pytest.approx(list(beta * problem.scale))


def test_each_fold_learns_from_its_training_rows(run):
    run.assert_fold_losses()


def test_unseen_missing_and_out_of_range_values(run, problem):
    new = run.frame[:6].assign(
        x=[-50, 50, 0.123, 0, 1, 2],
        u=[0.001, 900, 1, 2.5, 0.5, 3],
        age=[1, 120, 22, 25.5, 33, 21.999],
        gappy=[np.nan, 0, 99, 2, 0.5, np.nan],
        colour=["gold", None, "red", "teal", "green", "rouge"],
        shade=["gold", None, "red", "teal", "pink", "blue"],
        kind=["bus", None, "car", "van", "van", "car"],
    )
    expected = problem.predict(new, *problem.recipe.coefficients(run.table("refit/coefficients")))
    scored = enetcli.load_model(run.path).predict(new, trust=problem.recipe.terms)
    np.testing.assert_allclose(scored["prediction"], expected, rtol=1e-9)


def test_a_lone_model_file_scores_all_rows_or_one_as_the_run_does(run, tmp_path):
    model, expected = shutil.copy(run.path / "refit/model.json", tmp_path), run.predict()
    assert list(run.score(run.frame, model)["prediction"]) == list(expected)
    assert run.score(run.frame[7:8], model)["prediction"].item() == pytest.approx(expected[7], rel=1e-12)


def test_a_weight_of_three_equals_three_copies(run, fit):
    copies = run.frame.loc[run.frame.index.repeat(run.frame["w"])].assign(w=1)
    assert_same_model(run, fit(run.spec, copies))


def test_the_median_at_an_exact_half_is_the_midpoint(fit):
    x, w = [1, 2, 4, 8, None], [3, 1, 2, 2, 5]
    frame = pd.DataFrame({"x": x * 2, "w": w * 2, "amount": np.arange(10.0), "fold": np.repeat([1, 2], 5)})
    run = fit(job([{"columns": "x", "impute": "median"}], data={"weight": "w"}), frame)
    assert run.learned(1).query("quantity == 'impute'")["value"].item() == 3


def test_bands_are_weighted_quantiles_less_repeats_and_the_least_value(fit):
    # The running share of weight is 0.2, 0.3, 0.6, 0.7 and 1, so the fifths fall on 1, 3, 3 and 5.
    x, w = [1, 2, 3, 4, 5], [2, 1, 3, 1, 3]
    frame = pd.DataFrame({"x": x * 2, "w": w * 2, "amount": np.arange(10.0), "fold": np.repeat([1, 2], 5)})
    run = fit(job([{"columns": "x", "encode": "steps", "bands": 5}], data={"weight": "w"}), frame)
    assert list(run.learned(1).query("quantity == 'break'")["value"]) == [3, 5]
    assert set(run.coefficients) == {oracle.INTERCEPT, ("x", ">= 3"), ("x", ">= 5")}
