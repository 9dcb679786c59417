"""What must not change a result: test rows, validation rows, threads, units and the way that rows are counted."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting.support import LOSS_RTOL, assert_same_model, assert_same_tables, job, toy

LEARNED = [
    {"columns": "gappy", "impute": "median", "flag_missing": True},
    {"columns": "age", "encode": "steps", "bands": 5},
    {"columns": "x", "encode": "spline", "bands": 3},
    {"columns": "shade", "min_weight": 25},
    {"columns": ["u", "kind"]},
    {"interact": ["u", "kind"]},
]
SHORT_GRID = {"count": 5, "min_ratio": 0.02}


@pytest.mark.parametrize("file", ["data.parquet", "data.csv"])
def test_rewriting_every_test_row_changes_no_number(fit, frame, file):
    frame["late"] = (frame.index % 5 == 0).astype(int)
    data = {"path": file, "id": "id", "exposure": "years"}
    spec = job(LEARNED, "poisson", lam=SHORT_GRID, data=data, test={"where": {"column": "late", "equals": 1}})
    # New levels, far larger numbers, and fractions in a column of whole numbers.
    others = toy(seed=1).assign(late=1, shade="gold", kind="bus", age=70.5, x=lambda rows: 1000 * rows["x"])
    rewritten = pd.concat([frame[frame["late"] == 0], others[frame["late"] == 1]]).sort_index()
    assert_same_tables(fit(spec, frame), fit(spec, rewritten))


def test_a_validation_row_does_not_reach_its_own_folds_preprocessing(fit, frame):
    changed = frame.copy()
    changed.loc[0, ["gappy", "age", "x", "shade", "u"]] = [500.0, 99, -40.0, "gold", 77.0]
    before, after = fit(job(LEARNED), frame), fit(job(LEARNED), changed)
    assert len(before.learned(1)) > 0
    pd.testing.assert_frame_equal(before.learned(1), after.learned(1), check_exact=True)
    assert not before.learned(2).equals(after.learned(2))


@pytest.mark.parametrize("family", ["gaussian", "tweedie"])
def test_results_are_identical_for_any_number_of_jobs(fit, family):
    # Enough rows for several blocks, and a column whose values are all distinct.
    frame = toy(150_000).assign(u=np.random.default_rng(0).normal(size=150_000))
    spec = job(LEARNED, family, alpha=[0.5, 1], lam={"count": 3, "min_ratio": 0.1})
    assert_same_tables(fit(spec, frame, jobs=1), fit(spec, frame, jobs=3))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-8), (0, 1e8)])
def test_a_columns_origin_and_unit_do_not_matter(fit, frame, family, shift, factor):
    frame["x"] = (64 * frame["x"]).round() / 64  # Survives the shift exactly.
    spec = job(family=family, lam=SHORT_GRID)
    plain, moved = fit(spec, frame), fit(spec, frame.assign(x=shift + factor * frame["x"]))
    np.testing.assert_allclose(moved.summary["mean"], plain.summary["mean"], rtol=LOSS_RTOL)
    assert moved.coefficients["x", None] * factor == pytest.approx(plain.coefficients["x", None], rel=1e-6)
    np.testing.assert_allclose(moved.predict(), plain.predict(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("factor", [1e-8, 1e8])
@pytest.mark.parametrize(("family", "alpha"), [("gaussian", 1), ("gaussian", 0), ("gamma", 0.5), ("tweedie", 0.5)])
def test_the_targets_unit_does_not_matter(fit, frame, family, alpha, factor):
    spec = job(family=family, alpha=alpha, lam=SHORT_GRID)
    target = spec["data"]["target"]
    plain, scaled = fit(spec, frame), fit(spec, frame.assign(**{target: factor * frame[target]}))
    np.testing.assert_allclose(scaled.predict() / factor, plain.predict(), rtol=1e-6, atol=1e-7)


def test_a_policy_split_into_two_half_years_changes_nothing(fit, frame):
    spec = job(LEARNED, "poisson", lam=SHORT_GRID, data={"exposure": "years"})
    halves = frame[:100].assign(years=frame["years"] / 2, count=frame["count"] / 2)
    assert_same_model(fit(spec, frame), fit(spec, pd.concat([halves, frame[100:], halves], ignore_index=True)))


def test_rows_of_no_weight_take_no_part(fit, frame):
    spec = job(LEARNED, "gamma", lam=SHORT_GRID, data={"weight": "w"})
    idle = frame[:30].assign(w=0, x=50.0, age=90, shade="gold", size=1e6)
    assert_same_model(fit(spec, frame), fit(spec, pd.concat([idle, frame], ignore_index=True)))


def test_doubling_exposure_doubles_predictions_and_leaves_rates(fit, frame):
    run = fit(job(family="poisson", data={"exposure": "years"}), frame)
    once, twice = run.score(frame), run.score(frame.assign(years=2 * frame["years"]))
    np.testing.assert_allclose(once["prediction"], once["rate"] * frame["years"])
    np.testing.assert_allclose(twice["prediction"], 2 * once["prediction"])
    rates_only = run.score(frame.drop(columns="years"))
    assert "prediction" not in rates_only
    assert list(rates_only["rate"]) == list(once["rate"]) == list(twice["rate"])


def test_columns_are_matched_by_name_and_levels_by_column(fit, frame):
    frame["a"] = frame["colour"].replace({"red": "b_c"})
    frame["a_b"] = np.array(["c", "d", "e"])[frame["age"] // 5 % 3]
    run = fit(job([{"columns": ["a", "a_b", "x", "u"]}], alpha=0), frame)
    run.assert_optimal()
    assert run.coefficients["a", "b_c"] != run.coefficients["a_b", "c"]
    assert list(run.predict(frame[frame.columns[::-1]])) == list(run.predict(frame))


@pytest.mark.parametrize("fitted_as", [int, float, str])
def test_a_code_is_one_level_whether_whole_fractional_or_text(fit, frame, fitted_as):
    codes = frame["age"] // 4
    run = fit(job([{"columns": "code", "encode": "onehot"}], alpha=0), frame.assign(code=codes.astype(fitted_as)))
    assert ("code", "7") in run.coefficients
    whole, fractional, text = (run.predict(frame.assign(code=codes.astype(kind))) for kind in (int, float, str))
    assert list(whole) == list(fractional) == list(text)
    assert len(set(whole)) == codes.nunique()
