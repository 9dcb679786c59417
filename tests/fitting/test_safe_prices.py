"""Defaults that keep prices sane: credibility, unseen levels, balance, controls and special codes."""

import numpy as np
import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from tests.fitting.support import DEFAULTS, job, toy
from tests.runs.support import assert_verifies, failed, forge


def book(rows=6000, seed=1):
    """Diesel cars claim 1.4 times as often, and are mostly from 2024, a year with twice the claims."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"fuel": rng.choice(["diesel", "petrol"], rows), "years": rng.uniform(0.2, 1, rows)})
    frame["year"] = np.where((frame["fuel"] == "diesel") == (rng.random(rows) < 0.8), 2024, 2023)
    rate = 0.5 * np.where(frame["fuel"] == "diesel", 1.4, 1) * np.where(frame["year"] == 2024, 2, 1)
    frame["count"] = rng.poisson(frame["years"] * rate)
    cost = frame["count"] * rng.lognormal(7, 1.3, rows)
    return frame.assign(cost=cost, amount=cost, area=rng.choice(list("abc"), rows), fold=np.arange(rows) % 3)


def priced(recipe, family="poisson", lam=1e-5, **model):
    return job(recipe, family, 1, lam, data={"exposure": "years"}, model=DEFAULTS | model)


def rates(run, **columns):
    return enetcli.load_model(run.path).predict(run.frame.iloc[[1, 1, 1]].assign(**columns))["rate"].to_numpy()


@pytest.mark.parametrize("entry", [{}, {"min_weight": 50}])
@pytest.mark.parametrize("family", ["tweedie", "gaussian"])
def test_one_claim_on_a_one_day_policy_prices_nothing_at_any_lambda(fit, family, entry):
    frame = book()
    frame.loc[0, ["area", "years", "cost", "amount"]] = ["z", 0.003, 20_000, 20_000]
    run = fit(priced([{"columns": "area"} | entry, {"columns": "fuel"}], family), frame)
    run.assert_optimal()
    usual, rare, new = rates(run, area=["a", "z", "new"])
    assert rare / usual < 3
    assert new == pytest.approx(usual, rel=0.25)


def test_a_thin_level_is_shrunk_harder_than_a_heavy_one_unless_standardized(fit):
    frame = pd.DataFrame({"kind": np.repeat(["base", "heavy", "thin"], [600, 300, 30]), "fold": np.arange(930) % 3})
    frame["amount"] = 1.0 * (frame["kind"] != "base")
    recipe = [{"columns": "kind", "reference": "base"}]
    credible, standard = (fit(job(recipe, alpha=0, lam=0.1, model=model), frame) for model in (DEFAULTS, {}))
    assert credible.coefficients["kind", "thin"] < 0.3 < 0.6 < credible.coefficients["kind", "heavy"]
    assert standard.coefficients["kind", "thin"] > 0.8


def test_a_thin_tail_of_steps_stays_near_its_neighbours(fit):
    rng = np.random.default_rng(0)
    frame = book(20_000).assign(score=rng.geometric(0.1, 20_000))
    run = fit(priced([{"columns": "fuel"}, {"columns": "score", "encode": "steps", "breaks": "all"}], lam=5e-4), frame)
    prices = enetcli.load_model(run.path).predict(frame.iloc[[0] * 60].assign(score=np.arange(40, 100)))["rate"]
    assert prices.max() / prices.min() < 1.2


@pytest.mark.parametrize("entry", [{}, {"reference": "pink"}, {"min_weight": 25}, {"penalty_factor": 0}])
def test_an_unseen_level_gets_the_average_effect_in_folds_and_prices(fit, entry):
    frame = toy()
    frame.loc[::30, "colour"] = "mauve"  # all of them in one fold
    recipe = [{"columns": "colour"} | entry, {"columns": ["x", "kind"]}, {"interact": ["colour", "x"]}]
    run = fit(job(recipe, "poisson", model=DEFAULTS), frame)
    run.assert_optimal()
    run.assert_fold_losses(rtol=2e-4)
    if "min_weight" not in entry:
        logs = np.log(run.predict(frame.assign(x=1.0, kind="van")))
        assert np.log(run.predict(frame[:1].assign(x=1.0, kind="van", colour="new"))) == pytest.approx(logs.mean())


@pytest.mark.parametrize(("family", "target"), [("tweedie", "cost"), ("negative_binomial", "count"), ("gamma", "size")])
def test_the_balance_makes_the_total_right_and_touches_nothing_else(fit, family, target):
    frame, recipe = toy(), [{"columns": ["x", "u", "colour"]}]
    run, plain = (fit(priced(recipe, family, 0.05, balance=balance), frame) for balance in (None, False))
    assert run.predict().sum() == pytest.approx(frame[target].sum(), rel=1e-12)
    assert plain.predict().sum() != pytest.approx(frame[target].sum(), rel=1e-4)
    assert run.coefficients == plain.coefficients
    pd.testing.assert_frame_equal(run.summary, plain.summary)
    factor = enetcli.refit(run.path)["balance"]
    np.testing.assert_allclose(run.predict(), factor * plain.predict())
    by_fold = (run.table("cv/predictions")["rate"] / plain.table("cv/predictions")["rate"]).groupby(frame["fold"])
    assert by_fold.std().max() < 1e-12 < by_fold.mean().std()
    forge(run.path, "refit/model.json", "balance", change=lambda value: 1.01 * value)
    assert failed(enetcli.verify_run(run.path, quick=True)) == ["design"]


def test_a_control_is_fitted_and_not_priced(fit):
    frame, control = book(20_000), {"columns": "year", "encode": "onehot", "control": True}
    run, plain = (fit(priced([{"columns": "fuel"}, control | keys]), frame) for keys in ({}, {"control": False}))
    diesel, petrol, _ = rates(run, fuel=["diesel", "petrol", "petrol"], year=2099)
    assert diesel / petrol == pytest.approx(1.4, rel=0.05)
    assert run.predict(frame.drop(columns="year")).sum() == pytest.approx(frame["count"].sum(), rel=1e-7)
    pd.testing.assert_frame_equal(run.table("cv/predictions"), plain.table("cv/predictions"))
    enetcli.export(run.path, run.path.parent / "tariff.csv")
    assert "year" not in set(pd.read_csv(run.path.parent / "tariff.csv")["term"])
    at_2024 = fit(priced([{"columns": "fuel"}, control | {"score_at": 2024}]), frame)
    np.testing.assert_allclose(at_2024.predict(), plain.predict(frame.assign(year=2024)))
    assert_verifies(at_2024.path)
    forge(run.path, "refit/model.json", "control_effect", change=lambda value: value + 0.01)
    assert failed(enetcli.verify_run(run.path, quick=True)) == ["design"]


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ([{"columns": "year", "encode": "onehot", "control": True, "score_at": 2030}], "Use one of 2023, 2024"),
        ([{"columns": "year", "control": True, "score_at": "last"}], "must be a number"),
        ([{"columns": "year", "control": True}, {"columns": "fuel"}, {"interact": ["year", "fuel"]}], "is a control"),
        ([{"columns": ["year", "fuel"]}, {"interact": ["year", "fuel"], "levels": {"fuel": "disel"}}], "'diesel'"),
        ([{"columns": ["year", "fuel"]}, {"interact": ["year", "fuel"], "breaks": {"fuel": 1}}], "is a factor"),
    ],
)
def test_a_recipe_that_cannot_be_priced_is_refused(fit, recipe, message):
    with pytest.raises(InputError, match=message):
        fit(priced(recipe), book(300))


def test_a_special_code_is_no_part_of_the_line(fit):
    x = np.tile([-999, 1, 2, 3, 4, 5, 6], 30)
    frame = pd.DataFrame({"x": x, "amount": np.where(x < 0, 50, 2 * x), "fold": np.arange(len(x)) % 3})
    run = fit(job([{"columns": "x", "special": -999}], lam=0), frame)
    np.testing.assert_allclose(run.predict(pd.DataFrame({"x": [-999, -3, 7]})), [50, -6, 14], rtol=1e-7)
    with pytest.raises(InputError, match="a number is needed"):
        run.predict(pd.DataFrame({"x": [1, np.nan]}))
