"""What `predict` refuses, counts and forgives, and that the exports agree with it."""

import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import enetcli
from enetcli.errors import InputError
from tests.conftest import run_command
from tests.export.conftest import fitted
from tests.export.scorers import on_duckdb, on_sqlite, read_table, table_rates

RECIPE = [
    {"columns": ["power", "town"]},
    {"columns": "value", "transform": "log", "impute": "median", "special": -1},
    {"columns": "age", "encode": "steps", "breaks": [25, 70]},
    {"interact": ["town", "power"], "penalty_factor": 20},
]
FREQUENCY = {"target": "claims", "exposure": "years"}
MODELS = {
    "frequency": (FREQUENCY, {"family": "poisson"}),
    "by_offset": ({"target": "claims", "offset": {"column": "years", "transform": "log"}}, {"family": "poisson"}),
    "severity": ({"target": "cost", "exposure": "claims"}, {"family": "gamma"}),
    "average": ({"target": "average", "weight": "claims"}, {"family": "gamma"}),
    "cost_by_offset": (
        {
            "target": "cost",
            "offset": {"column": "claims", "transform": "log"},
            "filter": {"column": "cost", "above": 0},
        },
        {"family": "gamma"},
    ),
    "premium": ({"target": "cost", "exposure": "years", "cap": 4000}, {"family": "tweedie", "power": 1.5}),
    "policy_cost": ({"target": "cost"}, {"family": "tweedie", "power": 1.5}),
    "additive": ({"target": "cost", "offset": "years"}, {"family": "gaussian"}),
}


def book(rows=3000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"power": rng.integers(50, 200, rows), "town": rng.choice(["Köln", "Bonn", "Essen"], rows)})
    frame = frame.assign(value=rng.lognormal(9, 0.6, rows).round(), age=rng.integers(18, 80, rows))
    eta = frame.power / 200 + 0.3 * np.log(frame.value / 8000) + 0.6 * (frame.age < 25) + 0.4 * (frame.town == "Köln")
    frame = frame.assign(years=rng.uniform(0.2, 1, rows).round(2), value=frame.value.mask(rng.random(rows) < 0.1))
    claims = rng.poisson(0.5 * frame.years * np.exp(eta))
    cost = rng.gamma(2 * claims, 500)
    return frame.assign(claims=claims, cost=cost, average=cost / np.maximum(claims, 1))


BOOK = book()


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    return cache(lambda name: fitted(tmp_path_factory.mktemp(name), *MODELS[name], RECIPE, BOOK))


@pytest.fixture
def model(run_of):
    return enetcli.load_model(run_of("frequency"))


def exported_rates(run, frame, folder):
    """Each row's rate from the two databases, and from the table; NaN where there is no price."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    for name in ("q.sql", "t.csv"):
        enetcli.export(run, folder / name)
    for engine in (on_sqlite, on_duckdb):
        yield engine((folder / "q.sql").read_text(encoding="utf-8"), rows).rate.to_numpy(float)
    table, rates = read_table(folder / "t.csv"), []
    for row in rows:
        try:
            rates += table_rates(table, [row])
        except AssertionError:
            rates.append(np.nan)
    yield rates


@pytest.mark.parametrize(("column", "wild"), [("power", 9999), ("power", -999), ("power", 1e300), ("value", 1e12)])
def test_a_wild_value_has_no_price(run_of, model, tmp_path, column, wild):
    quotes = BOOK[:4].astype({column: float})
    quotes.loc[[1, 3], column] = wild
    with pytest.raises(InputError, match=rf"(?s)'{column}' has .* in row 2 \(also row 4\).*clip.*--trust {column}"):
        model.predict(quotes)
    for rates in exported_rates(run_of("frequency"), quotes, tmp_path):
        assert list(np.isnan(rates)) == [False, True, False, True]


def test_predict_and_the_exports_stop_at_the_same_value(run_of, model, tmp_path):
    low, high = model.ranges["power"].priced
    assert low <= 50 - 149 and high >= 199 + 149
    quotes = BOOK.iloc[[0] * 4].assign(power=[low, np.nextafter(high, 0), np.nextafter(low, -np.inf), high])
    expected = [*model.predict(quotes[:2]).rate, np.nan, np.nan]
    for k in (2, 3):
        with pytest.raises(InputError, match="absurd"):
            model.predict(quotes[k : k + 1])
    for rates in exported_rates(run_of("frequency"), quotes, tmp_path):
        assert_allclose(rates, expected, rtol=1e-9)


def test_a_wild_offset_has_no_price(run_of):
    with pytest.raises(InputError, match="'years' has 100000000"):
        enetcli.load_model(run_of("additive")).predict(BOOK[:2].assign(years=[1, 1e8]))


def test_a_model_with_no_ranges_still_gives_no_absurd_price(run_of, tmp_path):
    stored = json.loads((run_of("frequency") / "refit/model.json").read_text())
    (tmp_path / "old.json").write_text(json.dumps({key: stored[key] for key in stored.keys() - {"ranges"}}))
    with pytest.raises(InputError, match="'power' has 9999 in row 2"):
        enetcli.load_model(tmp_path / "old.json").predict(BOOK[:2].assign(power=[100, 9999]))


def test_trust_scores_a_column_as_it_is_but_never_to_infinity(run_of, model, tmp_path):
    BOOK[:20].assign(value=np.nan).to_csv(data := tmp_path / "quotes.csv", index=False)
    words = "predict", run_of("frequency"), data, "--out", tmp_path / "scored.csv"
    assert [run_command(*words, *more).returncode for more in ([], ["--trust", "Value"])] == [2, 0]
    assert model.predict(BOOK[:1].assign(power=9999), trust=["power"]).rate.item() > 1e9
    with pytest.raises(InputError, match="absurd"):
        model.predict(BOOK[:1].assign(power=1e9), trust=["power"])
    with pytest.raises(InputError, match="Did you mean 'power'"):
        model.predict(BOOK[:1], trust=["powre"])


@pytest.mark.parametrize(
    ("column", "factor"),
    [("power", 1e-3), ("power", 0), ("value", 100), ("value", 1e-3), ("age", 12), ("age", 0.01), ("years", 12)],
)
@pytest.mark.parametrize("name", ["frequency", "by_offset"])
def test_a_column_in_other_units_is_refused(run_of, name, column, factor):
    with pytest.raises(InputError, match=f"(?s)'{column}'.*units"):
        enetcli.load_model(run_of(name)).predict(BOOK[:50].assign(**{column: BOOK[column] * factor}))


@pytest.mark.parametrize("column", ["value", "town"])
def test_a_blank_column_is_refused(model, column, monkeypatch):
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 7)
    with pytest.raises(InputError, match=f"in 30 of 30 rows, column '{column}' is blank"):
        model.predict(BOOK[:30].assign(**{column: None}))
    assert len(model.predict(BOOK[:3].assign(**{column: None}))) == 3


def test_grids_segments_and_modest_extrapolation_score_and_are_counted(run_of, model, tmp_path):
    grid = pd.DataFrame(product([30, 100, 320], [500, -1], range(16, 100)), columns=["power", "value", "age"])
    result = enetcli.predict(run_of("frequency"), grid.assign(town="Bonn", years=1), tmp_path / "grid.csv")
    assert result["beyond_range"] == {"power": 336, "value": 252, "age": 132}
    dearest, cheapest = BOOK.nlargest(20, "value"), BOOK.nsmallest(100, "value")
    for quotes in (dearest, cheapest, BOOK.assign(power=300), BOOK.assign(years=3 * BOOK.years)):
        assert model.predict(quotes).rate.between(0.05, 20).all()


def test_a_level_in_another_case_gets_its_price(run_of, model, tmp_path):
    quotes = BOOK.iloc[[0] * 120].assign(town=["Köln", "KÖLN", "köln", "BONN", "bonn", "Bonn"] * 20)
    expected = model.predict(quotes.assign(town=quotes.town.str.title())).rate.to_numpy()
    assert expected[0] > 1.1 * expected[3]
    assert enetcli.predict(run_of("frequency"), quotes, tmp_path / "scored.csv")["unseen"] == {}
    for rates in (model.predict(quotes).rate, *exported_rates(run_of("frequency"), quotes, tmp_path)):
        assert_allclose(rates, expected, rtol=1e-9)


def test_case_matters_where_it_tells_two_levels_apart(tmp_path):
    frame = BOOK.replace({"town": {"Köln": "BONN"}})
    run = fitted(tmp_path, FREQUENCY | {"read": {"types": {"town": "text"}}}, {"family": "poisson"}, RECIPE, frame)
    quotes = BOOK.iloc[[0] * 4].assign(town=["BONN", "Bonn", "bonn", "Ulm"])
    rates = enetcli.load_model(run).predict(quotes).rate.tolist()
    assert len({*rates}) == 3 and rates[2] == rates[3]
    for exported in exported_rates(run, quotes, tmp_path):
        assert_allclose(exported, rates, rtol=1e-9)


@pytest.mark.parametrize("names", list(product(["frequency", "by_offset"], ["severity", "average"])))
def test_frequency_times_severity_gives_the_cost_in_either_order(run_of, tmp_path, names):
    models, queries = [enetcli.load_model(run_of(name)) for name in names], set()
    for order in (1, -1):
        (first, second), (run, times) = models[::order], map(run_of, names[::order])
        assert first.predict(BOOK, times=second).prediction.sum() == pytest.approx(BOOK.cost.sum(), rel=0.01)
        enetcli.export(run, tmp_path / "q.sql", times=times)
        queries.add((tmp_path / "q.sql").read_bytes())
    assert len(queries) == 1


@pytest.mark.parametrize(
    "names",
    [
        *(("frequency", other) for other in ("frequency", "by_offset", "premium", "policy_cost", "cost_by_offset")),
        *(("severity", other) for other in ("severity", "premium")),
        ("by_offset", "premium"),
        ("premium", "average"),
    ],
)
def test_a_product_that_is_no_price_is_refused(run_of, tmp_path, names):
    for run, times in (map(run_of, names), map(run_of, names[::-1])):
        with pytest.raises(InputError, match="no price"):
            enetcli.predict(run, BOOK, tmp_path / "scored.csv", times=times)
        with pytest.raises(InputError, match="no price"):
            enetcli.export(run, tmp_path / "t.csv", times=times)


def test_a_cap_goes_wherever_the_model_does(run_of, tmp_path):
    run, share = run_of("premium"), 1 - BOOK.cost.clip(upper=4000).sum() / BOOK.cost.sum()
    stored = json.loads((run / "refit/model.json").read_text())["cap"]
    assert stored == {"limit": 4000, "unpriced_share": pytest.approx(share)}
    for rates in exported_rates(run / "refit/model.json", BOOK[:3], tmp_path):
        assert np.isfinite(rates).all()
    for text in ((tmp_path / "q.sql").read_text(encoding="utf-8"), read_table(tmp_path / "t.csv")[0]["note"]):
        assert f"capped at 4000, so {share:.2%}" in text
