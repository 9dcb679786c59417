"""tuning.relax, against unpenalised fits by scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import mean_tweedie_deviance

import enetcli
from tests.fitting.support import toy
from tests.report.support import Page
from tests.runs.support import assert_verifies, failed, forge, make_run, portfolio, read, saved, spec_with

NAMES = ["x", "u", "age", "years", "w"]
PEERS = {
    "gaussian": ("amount", 0, LinearRegression()),
    "poisson": ("count", 1, PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)),
}


def spec(family, relax=None):
    return {
        "data": {"target": PEERS[family][0]},
        "folds": {"column": "fold"},
        "recipe": [{"columns": NAMES}],
        "model": {"family": family},
        "tuning": {"alpha": 0.8, "lambda": 0.12} | ({"relax": relax} if relax else {}),
    }


@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("gamma", [0, 0.3])
def test_each_fold_and_the_refit_blend_the_penalised_fit_with_a_plain_one(tmp_path, family, gamma):
    (target, power, peer), frame = PEERS[family], toy(600)
    frame = frame.astype(dict.fromkeys(NAMES, float))

    def expected(training, rows, name):
        plain = enetcli.load_model(make_run(tmp_path, spec(family) | {"folds": {"k": 2}}, training, name))
        kept = [column for column, value in zip(NAMES, plain.coefficients, strict=True) if value]
        assert 0 < len(kept) < len(NAMES)
        peer.fit(training[kept], training[target])
        eta = gamma * (plain.intercept + rows[NAMES] @ plain.coefficients)
        eta += (1 - gamma) * (peer.intercept_ + rows[kept] @ peer.coef_)
        return np.exp(eta) if power else eta

    run = make_run(tmp_path, spec(family, [gamma]), frame)
    np.testing.assert_allclose(
        enetcli.load_model(run).predict(frame).prediction, expected(frame, frame, "all"), atol=1e-7
    )
    held = frame[frame.fold == 1]
    loss = mean_tweedie_deviance(held[target], expected(frame[frame.fold != 1], held, "fold"), power=power)
    assert read(run / "cv/losses.parquet").loss[0] == pytest.approx(loss, rel=1e-5)


def test_gamma_is_chosen_carried_on_and_audited(tmp_path):
    tuning = {"alpha": [0.5, 1], "lambda": [0.2, 0.1], "relax": [0, 0.5, 1], "nested": True}
    run = make_run(tmp_path, spec_with(tuning=tuning), portfolio(2000))
    selection = read(run / "cv/selection.json")
    assert selection["gamma"] == min(selection["by_gamma"], key=lambda pair: pair["mean"])["gamma"] == 0
    assert assert_verifies(run)["identical"] and "gamma 0" in Page.of(run).text
    shuffled = saved(portfolio(2000).sample(frac=1, random_state=0), tmp_path / "new.csv")
    assert enetcli.refit(run, new_data=shuffled, out=tmp_path / "next")["drift"]["prediction_change"] < 1e-7
    assert assert_verifies(run, data=shuffled) and assert_verifies(tmp_path / "next")
    forge(run, "refit/fit.json", "blended_from", 0, 0, change=lambda value: value + 1e-4)
    assert failed(enetcli.verify_run(run, quick=True)) == ["optimal"]


def test_a_support_with_no_finite_optimum_rules_out_only_its_own_candidates(tmp_path):
    frame = portfolio(1500).eval("claims = claims * (power != 3)").eval("idle = (power == 3) * 1")
    sections = {"recipe": [{"columns": ["idle", "power"]}, {"columns": "age", "impute": "mean"}]}
    for name, relax in (("relaxed", [0]), ("both", [0, 1])):
        tuning = {"alpha": 1, "lambda": [0.2, 0.001], "relax": relax}
        run = make_run(tmp_path, spec_with(tuning=tuning, **sections), frame, name)
        selection = read(run / "cv/selection.json")
        assert (selection["lambda"], selection["failed_candidates"]) == ((0.2, 1) if name == "relaxed" else (0.001, 0))
        assert_verifies(run)
