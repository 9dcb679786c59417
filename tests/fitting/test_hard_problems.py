"""Problems that trip solvers: each converges, or says why it cannot."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

from enetcli.errors import UnfinishedError
from tests import oracle
from tests.fitting.support import LOSS_RTOL, PLAIN, assert_same_tables, job, toy

TWINS = [{"columns": ["x", "twin", "colour"]}]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_duplicated_column_shares_its_coefficient_equally(fit, frame, family):
    run = fit(job(TWINS, family, alpha=0.5), frame.assign(twin=frame["x"]))
    assert run.coefficients["x", None] == pytest.approx(run.coefficients["twin", None], rel=1e-6)
    assert run.coefficients["x", None] > 0.1


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("lam", [0.002, 0])
def test_a_singular_design_converges_the_same_way_each_time(fit, frame, family, lam):
    frame["twin"] = frame["x"]
    spec = job(TWINS, family, alpha=1, lam=lam)
    run, problem = fit(spec, frame), oracle.Problem(spec, frame)
    assert_same_tables(run, fit(spec, frame))
    np.testing.assert_allclose(run.predict(), problem.fitted(*problem.solve(1, lam)), atol=1e-5)


@pytest.mark.parametrize("lam", [0.02, 0])
@pytest.mark.parametrize("value", [0.1, np.nan])
def test_a_constant_or_wholly_missing_column_gets_zero(fit, frame, value, lam):
    recipe = [*PLAIN, {"columns": "flat", "impute": "mean"}]
    run = fit(job(recipe, "poisson", lam=lam, data={"exposure": "years"}), frame.assign(flat=value))
    assert run.coefficients["flat", None] == 0
    run.assert_optimal()


@pytest.mark.parametrize("value", [0.1, np.nan])
def test_a_column_that_varies_only_in_the_validation_rows_is_ignored_there(fit, frame, value):
    frame["flat"] = (frame["age"] * 1.0).where(frame["fold"] == 1, value)
    fit(job([*PLAIN, {"columns": "flat", "impute": "mean"}], data={"weight": "years"}), frame).assert_fold_losses()


def counts_on_thousands(frame):
    return frame.assign(x=5000 + 2000 * frame["x"], count=np.round(np.exp(3 + 2 * frame["x"])))


def one_vast_claim(frame):
    cost = np.where(frame.index % 100 == 0, 1000 * frame["size"], 0)
    return frame.assign(cost=np.r_[1e8, cost[1:]])


def heavy_tails(frame):
    return frame.assign(size=np.exp(frame["x"] + np.random.default_rng(0).normal(0, 4, len(frame))))


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("family", "distort"), [("poisson", counts_on_thousands), ("tweedie", one_vast_claim), ("gamma", heavy_tails)]
)
def test_extreme_data_converges(fit, family, distort, standardize):
    frame, model = distort(toy(1500)), {"standardize": standardize}
    lam = float(oracle.Problem(job(family=family, model=model), frame).largest_gradient / 100)
    run = fit(job(family=family, lam=lam, model=model), frame)
    run.assert_optimal()
    assert any(value for label, value in run.coefficients.items() if label != oracle.INTERCEPT)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_one_small_lambda_gives_what_the_end_of_a_path_gives(fit, frame, family):
    path = fit(job(family=family, lam=np.geomspace(1, 1e-4, 20).tolist()), frame).summary.iloc[0]
    alone = fit(job(family=family, lam=float(path["lambda"])), frame)
    assert alone.selection["mean"] == pytest.approx(path["mean"], rel=LOSS_RTOL)
    alone.assert_optimal()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_more_columns_than_rows(fit, family):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 150))).add_prefix("gene")
    frame = toy(30).join(noise)
    spec = job([{"columns": ["x", "gene*"]}], family, alpha=[0.5, 1], lam={"count": 8})
    run = fit(spec, frame)
    run.assert_optimal()
    assert run.summary["mean"].notna().all()
    np.testing.assert_allclose(run.summary["lambda"][8:], oracle.Problem(spec, frame).grid(1, 8)[::-1], rtol=1e-6)


def without_an_optimum(frame, family):
    """`culprit` separates the classes, or has a level with no claims."""
    if family == "binomial":
        return frame.assign(culprit=(2 * frame["event"] - 1) * frame["u"])
    return frame.assign(culprit=frame["colour"], count=frame["count"].mask(frame["colour"] == "blue", 0))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(("lam", "factor"), [(0, 1), (0.02, 0)])
def test_no_finite_optimum_is_reported_with_its_term(fit, frame, family, lam, factor):
    spec = job([{"columns": "x"}, {"columns": "culprit", "penalty_factor": factor}], family, lam=lam)
    with pytest.raises(UnfinishedError, match="culprit"):
        fit(spec, without_an_optimum(frame, family))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_candidate_without_an_optimum_is_marked_and_cannot_win(fit, frame, family):
    run = fit(job([{"columns": ["x", "culprit"]}], family, lam=[0, 0.05]), without_an_optimum(frame, family))
    assert list(run.summary["mean"].isna()) == [True, False]
    assert run.selection["lambda"] == 0.05


def test_a_loss_that_overflows_in_one_fold_rules_its_candidate_out(fit, frame):
    frame.loc[0, "x"] = 1e6
    run = fit(job(family="poisson", lam=[0.01, 100]), frame)
    assert list(run.summary["mean"].isna()) == [True, False]
    assert run.selection["lambda"] == 100
    assert len(run.table("cv/losses")) == 2 * 3
    with pytest.raises(UnfinishedError):
        fit(job(family="poisson", lam=0.01), frame)


@pytest.mark.parametrize("nested", [[], [{"columns": "hue"}]], ids=["alone", "with a penalised factor nested in it"])
def test_unpenalised_terms_give_an_ordinary_glm(fit, frame, nested):
    frame["hue"] = frame["colour"].replace({"pink": "red", "teal": "blue"})
    run = fit(job([{"columns": ["x", "colour"], "penalty_factor": 0}, *nested], "poisson", lam={"count": 10}), frame)
    x = pd.get_dummies(frame[["x", "colour"]], drop_first=True, dtype=float)
    glm = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(x, frame["count"])
    assert list(run.summary["lambda"]) == [0]
    np.testing.assert_allclose(run.predict(), glm.predict(x), rtol=1e-6)


def test_penalised_levels_within_unpenalised_groups(fit, frame):
    frame["hue"] = frame["colour"].replace({"pink": "red", "teal": "blue"})
    recipe = [{"columns": "hue", "penalty_factor": 0}, {"columns": "colour"}]
    run = fit(job(recipe, "poisson", alpha=1, lam=0.001), frame)
    run.assert_optimal()
    run.assert_fold_losses()


def test_a_fold_far_from_the_others_costs_their_fit_no_digits(fit, frame):
    spec, is_odd = job([{"columns": ["x", "u"]}], lam=0.01), frame["fold"] == 1
    near, far = (fit(spec, frame.assign(x=(frame["x"] + shift).mask(is_odd, 0))) for shift in (0, 1e9))
    slopes = [run.table("cv/coefficients").query("fold == 1 and term == 'x'")["coefficient"] for run in (near, far)]
    assert slopes[1].item() == pytest.approx(slopes[0].item(), rel=1e-5)
