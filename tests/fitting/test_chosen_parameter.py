"""`power: auto` and `theta: auto`, on data whose true value is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import enetcli
from enetcli.glm.families import negative_binomial, tweedie
from tests.report.support import Page
from tests.runs.support import assert_verifies, failed, forge, make_run, read, saved

KEYS = {"tweedie": "power", "negative_binomial": "theta"}


def book(family, truth, rows=6000):
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=rows), rng.uniform(0.2, 2, rows)
    mean = np.exp(0.5 * x)
    if family == "tweedie":
        claims = rng.poisson(years * mean ** (2 - truth) / (4 * (2 - truth)))
        total = rng.gamma(claims * (2 - truth) / (truth - 1), 4 * (truth - 1) * mean ** (truth - 1))
    else:
        total = rng.negative_binomial(truth * years, truth / (truth + mean))
    return pd.DataFrame({"id": np.arange(rows), "x": x, "years": years, "y": total})


def spec(family, value="auto"):
    return {
        "data": {"target": "y", "exposure": "years", "id": "id"},
        "test": {"fraction": 0.1},
        "folds": {"k": 3},
        "recipe": [{"columns": "x"}],
        "model": {"family": family, KEYS[family]: value},
        "tuning": {"alpha": 1, "lambda": {"count": 5}},
    }


def test_the_densities_are_those_of_scipy():
    y, mean, units = np.array([0, 0.5, 3, 40]), np.array([1, 2, 0.7, 9]), np.array([0.5, 2, 1, 3])
    counts = stats.nbinom.logpmf(y * units, 1.5 * units, 1.5 / (1.5 + mean))
    np.testing.assert_allclose(negative_binomial.log_density(y, mean, units, 1.5, 1.0), counts)
    claims, scale, n = units * mean**0.7 / (2 * 0.7), 2 / units * 0.3 * mean**0.3, np.arange(1, 200)[:, None]
    series = (stats.poisson.pmf(n, claims) * stats.gamma.pdf(y, n * 0.7 / 0.3, scale=scale)).sum(axis=0)
    np.testing.assert_allclose(tweedie.log_density(y, mean, units, 1.3, 2.0), [-claims[0], *np.log(series[1:])])


@pytest.mark.parametrize("most", [[100_000, 20_000], [1500, 1500]], ids=["all rows", "a sample"])
@pytest.mark.parametrize(
    ("family", "truth", "within"),
    [("tweedie", 1.2, 0.05), ("tweedie", 1.75, 0.05), ("negative_binomial", 0.4, 0.3), ("negative_binomial", 3, 0.35)],
)
def test_the_true_value_is_found(tmp_path, monkeypatch, family, truth, within, most):
    monkeypatch.setattr("enetcli.rows.parameter.MOST_ROWS", np.array(most))
    chosen = enetcli.cv(spec(family), tmp_path / "run", data=book(family, truth))["parameter"]
    assert chosen["value"] == pytest.approx(truth, rel=within)


def test_the_run_is_that_of_the_chosen_value_through_every_command(tmp_path):
    frame = book("tweedie", 1.75, 2000)
    run = make_run(tmp_path, spec("tweedie"), frame, "auto")
    value = read(run / "cv/parameter.json")["value"]
    fixed = make_run(tmp_path, spec("tweedie", value), frame, "fixed")
    assert value != 1.5 and read(run / "refit/model.json") == read(fixed / "refit/model.json")
    assert enetcli.compare(run, fixed)["paired"]["difference"] == 0 and assert_verifies(run)["identical"]
    assert enetcli.cv(tmp_path / "job-auto/spec.yaml", run)["already_done"] and "chosen by" in Page.of(run).text
    enetcli.refit(run, new_data=saved(frame, tmp_path / "new.csv"), out=tmp_path / "next")
    assert read(tmp_path / "next/refit/model.json")["parameter"] == value and assert_verifies(tmp_path / "next")
    forge(run, "cv/parameter.json", "log_likelihoods", 0, change=lambda mean: mean - 1)
    assert failed(enetcli.verify_run(run)) == ["numbers"]
    forge(run, "cv/parameter.json", "log_likelihoods", 0, change=lambda mean: 0.0)
    assert failed(enetcli.verify_run(run, quick=True)) == ["design"]
