"""Products of two random recipes, whose clips, breaks and knots coincide in every way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import enetcli
from tests.export.conftest import fitted, predictions
from tests.export.scorers import on_sqlite, read_table, table_rates
from tests.fitting.test_random_problems import DRAWS


def random_recipe(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def entry(name):
        encode = pick("linear", "onehot", "bins", "steps", "spline", "auto")
        keys = {"impute": pick("mean", 2, 9), "flag_missing": pick(True, False)}
        keys["clip"] = pick(None, [2, 5], [None, 3], [3, None], [3, 3])
        if encode in ("bins", "steps", "spline"):
            keys |= pick({"bands": 4}, {"breaks": [-1, 2, 3, 5, 7]})
        if encode != "onehot":
            keys["special"] = pick(None, [1], [3, 6, 7])
        if encode in ("linear", "spline", "auto"):
            keys["transform"] = pick(None, "log", "log1p", "sqrt")
        if encode in ("onehot", "bins"):
            keys["min_weight"] = pick(None, 25)
        return {"columns": name, "encode": encode} | {key: value for key, value in keys.items() if value}

    return [entry("a"), entry("b"), {"interact": pick(["a", "b"], ["b", "a"])}]


@pytest.mark.parametrize("seed", range(DRAWS // 4))
def test_table_and_query_equal_predict(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.choice([1, 2, 3, 4, 5, 6, np.nan], (150, 2)), columns=["a", "b"])
    run, times = (
        fitted(
            tmp_path / name, {"target": name}, {"family": "gamma"}, random_recipe(rng), frame.assign(**{name: y}), 0.01
        )
        for name, y in zip("fs", rng.gamma(2, size=(2, 150)), strict=True)
    )
    values = [None, 0.5, 1, 2, 2.5, 3, 5, 6, 7]
    rows = [{"a": a, "b": b} for a in values for b in values]
    expected = predictions(tmp_path, run, rows, times=times).prediction
    for name in ("t.csv", "q.sql"):
        enetcli.export(run, tmp_path / name, times=times)
    assert_allclose(table_rates(read_table(tmp_path / "t.csv"), rows), expected, rtol=1e-9)
    assert_allclose(on_sqlite((tmp_path / "q.sql").read_text(), rows).prediction, expected, rtol=1e-9)
