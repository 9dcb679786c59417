"""The automatic grid, and which candidate wins."""

import numpy as np
import pytest

from tests import oracle
from tests.conftest import run_command, write_job
from tests.fitting.support import TARGETS, job

UNEVEN = [
    {"columns": "x", "monotone": "decreasing"},
    {"columns": "u", "penalty_factor": 0},
    {"columns": "colour", "penalty_factor": 0.5},
    {"columns": "age", "standardize": False, "penalty_factor": 9},
]
MODELS = [(family, {}) for family in TARGETS]
MODELS += [("gaussian", {"standardize_target": True}), ("poisson", {"intercept": False})]


@pytest.mark.parametrize(("family", "model"), MODELS)
def test_the_automatic_grid_follows_the_null_fit(fit, frame, family, model):
    data = {"weight": "w", "offset": {"column": "years", "transform": "log"}}
    spec = job(UNEVEN, family, [0, 0.3, 1], {"count": 4}, data=data, model=model)
    run, problem = fit(spec, frame), oracle.Problem(spec, frame)
    expected = np.concatenate([problem.grid(alpha, 4)[::-1] for alpha in (0, 0.3, 1)])
    np.testing.assert_allclose(run.summary["lambda"], expected, rtol=1e-5)
    run.assert_optimal()


def test_listed_candidates_are_fitted_as_given(fit, frame):
    candidates = [{"alpha": 0, "lambda": 0.2}, {"alpha": 0.5, "lambda": [0.1, 0.4, 0.03]}]
    run = fit(job() | {"tuning": {"candidates": candidates}}, frame)
    assert run.summary[["alpha", "lambda"]].to_numpy().tolist() == [[0, 0.2], [0.5, 0.03], [0.5, 0.1], [0.5, 0.4]]
    run.assert_fold_losses()


def test_a_tie_goes_to_the_larger_lambda_and_then_the_larger_alpha(fit, frame):
    run = fit(job(family="poisson", alpha=[0.5, 1, 0.7], lam=[50, 200, 100]), frame)
    assert (run.selection["alpha"], run.selection["lambda"]) == (1, 200)
    assert run.selection["tie_break"]
    assert (run.table("cv/losses")["nonzero"] == 0).all()


@pytest.mark.parametrize(("loss", "sign"), [("deviance", 1), ("auc", -1)])
def test_one_se_keeps_the_best_alpha_and_takes_its_largest_lambda_within_reach(fit, frame, loss, sign):
    run = fit(job(family="binomial", alpha=[0.2, 1], lam={"count": 25}, tuning={"loss": loss, "select": "1se"}), frame)
    summary = run.summary.assign(cost=sign * run.summary["mean"])
    best = (
        summary.assign(cost=summary["cost"].round(12)).sort_values(["cost", "lambda"], ascending=[True, False]).iloc[0]
    )
    within = summary[(summary["alpha"] == best["alpha"]) & (summary["cost"] <= best["cost"] + best["se"])]
    assert (run.selection["alpha"], run.selection["lambda"]) == (best["alpha"], within["lambda"].max())
    assert run.selection["rule"] == "1se"


def test_a_best_lambda_at_the_end_of_the_grid_is_recorded_with_advice(fit, frame, tmp_path):
    short = job(lam={"count": 3, "min_ratio": 0.5})
    assert fit(short, frame).selection["at_grid_edge"]
    done = run_command("cv", write_job(tmp_path, short, frame), "--out", tmp_path / "run")
    assert "min_ratio" in done.stdout + done.stderr
    noisy = job([{"columns": "x"}, {"columns": ["customer", "age"], "encode": "onehot"}], lam={"count": 10})
    assert not fit(noisy, frame).selection["at_grid_edge"]
