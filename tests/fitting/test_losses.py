"""Fold losses and test metrics, against scikit-learn and plain formulas."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from tests import oracle
from tests.fitting.support import TARGETS, job, loss_of, toy

TEST = {"where": {"column": "id", "above": 260}}
LOSSES = [(family, "deviance") for family in TARGETS]
LOSSES += [("gaussian", "mae"), ("gaussian", "mse"), ("poisson", "mse"), ("gamma", "mae"), ("tweedie", "gini")]
LOSSES += [("binomial", "auc"), ("binomial", "misclassification")]


def library_deviance(family, y, mu, w):
    if family == "binomial":
        return 2 * metrics.log_loss(y, mu, sample_weight=w)
    if family == "negative_binomial":
        saturated, fitted = (stats.nbinom.logpmf(y, 2, 2 / (2 + mean)) for mean in (y, mu))
        return 2 * np.average(saturated - fitted, weights=w)
    power = {"gaussian": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}[family]
    return metrics.mean_tweedie_deviance(y, mu, sample_weight=w, power=power)


@pytest.mark.parametrize(("family", "loss"), LOSSES)
def test_fold_losses_and_their_weighted_summary(fit, frame, family, loss):
    run = fit(job(family=family, lam=[0.01, 0.1], data={"weight": "w"}, tuning={"loss": loss}), frame)
    run.assert_fold_losses()
    expected = [
        oracle.mean_and_se(rows["loss"], rows["weight"]) for _, rows in run.table("cv/losses").groupby("lambda")
    ]
    np.testing.assert_allclose(run.summary[["mean", "se"]], expected)
    best = (max if loss in ("auc", "gini") else min)(mean for mean, _ in expected)
    assert run.selection["mean"] == pytest.approx(best)


@pytest.mark.parametrize(("family", "loss"), [("binomial", "auc"), ("poisson", "gini"), ("gaussian", "gini")])
def test_rows_with_equal_predictors_tie(fit, family, loss):
    frame = toy(3001).assign(x=lambda rows: rows["x"].round().clip(-1, 1) / 3, amount=lambda rows: rows["size"])
    data, test = {"weight": "years"}, {"where": {"column": "id", "above": 2500}}
    spec = job([{"columns": ["x", "colour"]}], family, 0, data=data, tuning={"loss": loss}, test=test)
    run = fit(spec, frame)
    scored = run.development.assign(mu=run.table("cv/predictions")["prediction"].to_numpy())
    assert scored.groupby(["fold", "x", "colour"])["mu"].nunique().max() == 1
    expected = [loss_of(spec, rows, rows["mu"]) for _, rows in scored.groupby("fold")]
    np.testing.assert_allclose(run.table("cv/losses").sort_values("fold")["loss"], expected, rtol=1e-9)
    found, rows = run.test_metrics()[loss], frame[frame["id"] > 2500]
    mu = run.table("test/predictions")["prediction"].round(12)
    assert found == pytest.approx(loss_of(spec, rows, mu), rel=1e-9)


@pytest.mark.parametrize("family", TARGETS)
def test_test_metrics(fit, frame, family):
    frame["amount"] += 5  # A Lorenz curve needs a positive target.
    frame.loc[230:, "w"] = 0
    run = fit(job(family=family, data={"id": "id", "weight": "w"}, test=TEST), frame)
    found, scored = run.test_metrics(), run.table("test/predictions")
    rows = frame[160:230]
    y, w, mu = rows[TARGETS[family]], rows["w"], run.predict(rows)
    np.testing.assert_allclose(scored.set_index("id")["prediction"][rows["id"]], mu)
    expected = {
        "rows": 70,
        "deviance": library_deviance(family, y, mu, w),
        "mse": metrics.mean_squared_error(y, mu, sample_weight=w),
        "rmse": metrics.root_mean_squared_error(y, mu, sample_weight=w),
        "mae": metrics.mean_absolute_error(y, mu, sample_weight=w),
        "gini": oracle.gini(y, mu, w),
        "actual_to_expected": (w @ y) / (w @ mu),
    }
    if family == "binomial":
        expected["auc"] = metrics.roc_auc_score(y, mu, sample_weight=w)
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["untouched"] is True


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "tweedie"])
def test_exposure_makes_the_target_a_rate(fit, frame, family):
    frame["trials"] = frame["count"] + frame["age"] % 3 + 1
    spec = job(family=family, data={"target": "count", "exposure": "trials", "weight": "years"}, test=TEST)
    run, rows = fit(spec, frame), frame[160:]
    run.assert_optimal()
    run.assert_fold_losses()
    assert run.test_metrics()["deviance"] == pytest.approx(loss_of(spec, rows, run.score(rows)["rate"]))


def test_a_cap_limits_each_rows_total_before_it_is_divided_by_exposure(fit, frame):
    capped = fit(job(family="tweedie", data={"exposure": "years", "cap": 6}), frame)
    by_hand = fit(job(family="tweedie", data={"exposure": "years"}), frame.assign(cost=frame["cost"].clip(upper=6)))
    assert capped.coefficients == pytest.approx(by_hand.coefficients)
    assert capped.selection["mean"] == pytest.approx(by_hand.selection["mean"])


@pytest.mark.parametrize(("transform", "less"), [("log", 0), ("log1p", 1)])
def test_a_transformed_target_is_predicted_as_a_mean_and_a_median(fit, frame, transform, less):
    spec = job(data={"target": "size", "weight": "w"}, model={"target_transform": transform}, test=TEST)
    run, rows = fit(spec, frame), frame[160:]
    run.assert_fold_losses()
    problem = oracle.Problem(spec, run.development)
    model = problem.recipe.coefficients(run.table("refit/coefficients"))
    smearing, eta = problem.w @ np.exp(problem.y - problem.fitted(*model)), problem.predict(rows, *model)
    scored, found = run.score(rows), run.test_metrics()
    np.testing.assert_allclose(scored["median"], np.exp(eta) - less)
    np.testing.assert_allclose(scored["prediction"], np.exp(eta) * smearing - less)
    assert found["deviance"] == pytest.approx(loss_of(spec, rows, eta))
    mae = metrics.mean_absolute_error(rows["size"], scored["prediction"], sample_weight=rows["w"])
    assert found["mae"] == pytest.approx(mae)
