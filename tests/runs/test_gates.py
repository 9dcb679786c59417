"""The default gates of a scheduled refit, and what a missed test gate bars."""

import pandas as pd
import pytest
import yaml

import enetcli
from enetcli.errors import RefusedError
from enetcli.runs.gates import missed
from tests.benchmarks.alarms import TARGETS, TRUE_RECIPE, portfolio
from tests.runs.support import assert_verifies, make_run, saved, spec_with

BOOK = portfolio(7000, 0).assign(year=lambda rows: 2020 + rows.policy // 2000)
OLD = BOOK[:6000]


def spec_of(family, **sections):
    recipe = [*TRUE_RECIPE, {"columns": "year", "encode": "onehot", "control": True}]
    keys = {"data": TARGETS[family], "recipe": recipe, "model": {"family": family}}
    return keys | {"folds": {"k": 2}, "tuning": {"alpha": 1, "lambda": 0.001}} | sections


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("gates"), spec_of("poisson"), OLD)


def missed_by(run, frame, out):
    return {gate["name"] for gate in missed(enetcli.refit(run, new_data=frame, out=out)["gates"])}


@pytest.mark.parametrize(
    ("frame", "gate"),
    [
        (OLD.assign(claims=OLD.claims * (OLD.policy % 2)), "mean_change"),
        (OLD.assign(claims=2 * OLD.claims), "mean_change"),
        (OLD[:600], "weight_change"),
        (pd.concat([OLD, OLD]), "weight_change"),
        (OLD.assign(years=12 * OLD.years), "weight_change"),
        (OLD.assign(power=1.36 * OLD.power), "max_psi"),
        (OLD.assign(age=OLD.age.to_numpy()[::-1]), "prediction_change"),
    ],
)
def test_a_broken_extract_misses_a_default_gate(parent, tmp_path, frame, gate):
    assert gate in missed_by(parent, frame, tmp_path / "next")
    with pytest.raises(RefusedError, match=gate):
        enetcli.promote(tmp_path / "next", tmp_path / "live")


def test_growth_into_a_new_year_passes(parent, tmp_path):
    result = enetcli.refit(parent, new_data=BOOK, out=tmp_path / "next")
    drift, rates = result["drift"], [rows.claims.sum() / rows.years.sum() for rows in (OLD, BOOK)]
    assert result["passed"] and drift["psi"]["year"] > 1 > 100 * drift["max_psi"]
    assert drift["weight_change"] == pytest.approx(BOOK.years.sum() / OLD.years.sum() - 1)
    assert drift["mean_change"] == pytest.approx(rates[1] / rates[0] - 1)
    assert_verifies(tmp_path / "next")


def test_a_spec_overrides_only_the_figures_that_it_names(tmp_path):
    run = make_run(tmp_path, spec_of("poisson", gates={"refit": {"prediction_change": {"at_most": 9}}}), OLD)
    assert missed_by(run, OLD.assign(claims=2 * OLD.claims), tmp_path / "next") == {"mean_change"}


def test_a_target_about_zero_may_grow_but_not_move(tmp_path):
    centred = BOOK.assign(score=BOOK.score - OLD.score.mean())
    run = make_run(tmp_path, spec_of("gaussian"), centred[:6000])
    assert not missed_by(run, centred, tmp_path / "grown")
    assert missed_by(run, centred.assign(score=2 * centred.score), tmp_path / "doubled") == {"prediction_shift"}
    assert "mean_change" in missed_by(run, centred.assign(score=centred.score + 0.5), tmp_path / "moved")


def test_init_writes_out_the_gates_that_would_apply(parent, tmp_path):
    enetcli.init(saved(OLD[["claims", "years", "age"]], tmp_path / "book.csv"), "claims", tmp_path / "spec.yaml")
    applied = enetcli.refit(parent, new_data=OLD, out=tmp_path / "next")["gates"]
    limits = {gate["name"]: {end: gate[end] for end in ("at_least", "at_most") if gate[end]} for gate in applied}
    assert yaml.safe_load((tmp_path / "spec.yaml").read_text())["gates"] == {"refit": limits}


def test_a_missed_test_gate_bars_use_even_after_a_refit_gate_was_accepted(tmp_path):
    gates = {"refit": {"weight_change": {"at_least": 1}}, "test": {"gini": {"at_least": 0.99}}}
    run, link = tmp_path / "next", tmp_path / "live"
    parent = make_run(tmp_path, spec_with(gates=gates), assess=False)
    data = tmp_path / "job-run/data.parquet"
    enetcli.refit(parent, new_data=data, out=run)
    enetcli.promote(run, link, accept="a quiet month")
    assert not enetcli.evaluate_test(run)["passed"]
    uses = [
        lambda: enetcli.promote(run, link),
        lambda: enetcli.predict(link, data, tmp_path / "scored.csv"),
        lambda: enetcli.export(run / "refit/model.json", tmp_path / "tariff.csv"),
    ]
    for use in uses:
        with pytest.raises(RefusedError, match="gini"):
            use()
    first, second = enetcli.promote(run, link, accept="a young book")["attention"][:2]
    assert first.endswith("a quiet month") and second.endswith("a young book")
    assert all(use() for use in uses)
