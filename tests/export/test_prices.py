"""The table and the query give predict's prices."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import enetcli
from enetcli.errors import InputError
from tests.export.conftest import MODELS, NAME, fitted, predictions
from tests.export.scorers import on_duckdb, on_sqlite, read_table, table_rates

ENGINES = (on_sqlite, on_duckdb)


def query_of(folder, run, **options):
    enetcli.export(run, folder / "model.sql", **options)
    return (folder / "model.sql").read_text(encoding="utf-8")


def assert_query_agrees(query, rows, expected, engines=ENGINES):
    for engine in engines:
        found = engine(query, rows)
        assert list(found) == [*rows[0], *expected]
        assert_allclose(found[list(expected)].to_numpy(float), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "times"),
    [*((name, None) for name in MODELS), ("frequency", "severity"), ("occurrence", "logged"), ("shifted", "level")],
)
def test_table_and_query_equal_predict(run_of, quotes, tmp_path, name, times):
    run, times = run_of(name), times and run_of(times)
    expected = predictions(tmp_path, run, quotes, times=times)
    enetcli.export(run, tmp_path / "table.csv", times=times)
    rates = table_rates(read_table(tmp_path / "table.csv"), quotes)
    assert_allclose(rates, expected.get("rate", expected.prediction), rtol=1e-9)
    assert_query_agrees(query_of(tmp_path, run, times=times), quotes, expected)


def test_times_is_the_product_of_two_predictions(run_of, quotes, tmp_path):
    frequency, severity = (predictions(tmp_path, run_of(name), quotes) for name in ("frequency", "severity"))
    both = predictions(tmp_path, run_of("frequency"), quotes, times=run_of("severity"), explain=True)
    assert_allclose(both[["prediction", "rate"]], frequency.mul(severity.prediction, axis=0), rtol=1e-12)
    assert_allclose(np.exp(both.filter(regex="^effect:").sum(axis=1)), frequency.rate, rtol=1e-9)
    assert_allclose(np.exp(both.filter(regex="^times_effect:").sum(axis=1)), severity.prediction, rtol=1e-9)


def test_a_table_loaded_as_text_gets_the_same_prices(run_of, quotes, tmp_path):
    def spelled(name, value, k):
        if value is None:
            return ["", " ", None][k % 3] if name == NAME else ["", "NA", "null", "."][k % 4]
        if isinstance(value, bool):
            return [["no", "FALSE", "0"], ["Yes", "true", "1"]][value][k % 3]
        return f"{value}.0" if k % 2 and value in (7, "7") else f" {value} "

    texts = [{name: spelled(name, value, k) for name, value in row.items()} for k, row in enumerate(quotes)]
    texts[0] |= {"zone": "007", "start": "2021-03-01 18:30:15"}
    texts[1] |= {"zone": "abroad", "tariff": "2021-07-01 00:00:00"}
    run = run_of("frequency")
    assert_query_agrees(query_of(tmp_path, run), texts, predictions(tmp_path, run, texts))


def test_a_row_that_predict_refuses_has_no_price(run_of, quotes, tmp_path):
    run, good = run_of("frequency"), {name: "" if value is None else str(value) for name, value in quotes[0].items()}
    faults = {
        "miles": ["", "-1", "many", "inf", "1e999"],
        "power": ["-0.1", "NA"],
        "density": ["0"],
        "age": ["#DIV/0!", "inf", "-1e999"],
        "fleet": ["maybe", ""],
        "start": ["2021-13-01", "2021-02-30", "soon"],
        "years": ["", "-1", "1e999"],
    }
    rows = [good | {name: text} for name, texts in faults.items() for text in texts]
    for row in rows:
        with pytest.raises(InputError):
            predictions(tmp_path, run, [row])
    for engine in ENGINES:
        found = engine(query_of(tmp_path, run), [good, *rows])[["prediction", "rate"]]
        assert found[:1].notna().all(axis=None) and found[1:].isna().all(axis=None)


def test_booleans_serve_for_a_column_of_zeros_and_ones(run_of, quotes, tmp_path):
    run, rows = run_of("frequency"), [row | {"miles": row["fleet"], "zone": True} for row in quotes[:10]]
    assert_query_agrees(query_of(tmp_path, run), rows, predictions(tmp_path, run, rows))


def test_a_column_that_the_table_lacks_is_an_error(run_of, quotes, tmp_path):
    with pytest.raises(pd.errors.DatabaseError, match="no such column") as caught:
        on_sqlite(query_of(tmp_path, run_of("level")), [{k: v for k, v in quotes[0].items() if k != NAME}])
    assert isinstance(caught.value.__cause__, sqlite3.OperationalError)


def test_six_hundred_levels(tmp_path):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"area": [f"A{k % 600}" for k in range(2400)], "y": rng.gamma(3, size=2400)})
    run = fitted(tmp_path, {"target": "y"}, {"family": "gamma"}, [{"columns": "area"}], frame, 1e-5)
    rows = [{"area": f"A{k}"} for k in range(610)]
    assert_query_agrees(query_of(tmp_path, run), rows, predictions(tmp_path, run, rows))


@pytest.mark.parametrize(("terms", "used"), [(1100, 1100), (4000, 40)])
def test_thousands_of_linear_terms(run_of, tmp_path, terms, used):
    """A flat sum of 1,100 is too deep for either database, and 4,000 columns are too many for a SQLite table."""
    rng, model = np.random.default_rng(5), json.loads((run_of("level") / "refit" / "model.json").read_text())
    names, beta, x = [f"x{k}" for k in range(terms)], rng.normal(size=used), rng.integers(9, size=(2, used))
    model["readings"] = [{"kind": "number", "columns": names}]
    model["terms"] = [
        {"name": name, "encodings": [{"kind": "linear", "column": name, "preparation": {}}], "coefficients": [value]}
        for name, value in zip(names, np.pad(beta, (0, terms - used)).tolist(), strict=True)
    ]
    (tmp_path / "model.json").write_text(json.dumps(model))
    rows = [dict(zip(names, row, strict=False)) for row in x.tolist()]
    expected = pd.DataFrame({"prediction": model["intercept"] + x @ beta})
    assert_query_agrees(query_of(tmp_path, tmp_path / "model.json"), rows, expected)
