"""`order`: labels as steps, against the same column written as numbers."""

import numpy as np
import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from tests.export.scorers import read_table, table_rates
from tests.files.test_whole_jobs import sql_predictions
from tests.report.support import Page
from tests.runs.support import assert_verifies, make_run, portfolio, read, spec_with

SIZES = ["XS", "S", "M", "ML", "L", "XL"]
ORDERED = {"columns": "size", "encode": "steps", "order": SIZES}
BOOK = portfolio(1500).assign(rank=lambda rows: np.array([1, 4, 2, 5])[rows.power % 4])
BOOK = BOOK.assign(size=np.take(SIZES, BOOK["rank"]))
QUOTES = pd.DataFrame({"size": [*SIZES, "giant"], "region": "west", "years": 1.0})


@pytest.mark.parametrize("keys", [{}, {"monotone": "increasing"}, {"penalty": "group"}])
@pytest.mark.parametrize("is_crossed", [False, True])
def test_ordered_labels_are_fitted_as_their_ranks_would_be(tmp_path, keys, is_crossed):
    runs = []
    for name, entry in (("size", ORDERED), ("rank", {"columns": "rank", "encode": "steps", "breaks": "all"})):
        recipe = [entry | keys, {"columns": "region"}, *([{"interact": [name, "region"]}] if is_crossed else [])]
        runs.append(make_run(tmp_path, spec_with(recipe=recipe), BOOK, name))
    for name, column in (("cv/losses", "loss"), ("refit/coefficients", "coefficient"), ("test/predictions", "rate")):
        np.testing.assert_allclose(*(read(run / f"{name}.parquet")[column] for run in runs), rtol=1e-5, atol=1e-7)
    assert assert_verifies(runs[0])["identical"]
    rates = enetcli.load_model(runs[0]).predict(QUOTES).rate.to_numpy()
    assert rates[0] == rates[1] and rates[2] == rates[3] and rates[:-1].min() <= rates[-1] <= rates[:-1].max()
    assert "monotone" not in keys or (np.diff(rates[:-1]) >= 0).all()
    enetcli.export(runs[0], tmp_path / "tariff.csv")
    np.testing.assert_allclose(table_rates(read_table(tmp_path / "tariff.csv"), QUOTES.to_dict("records")), rates)
    np.testing.assert_allclose(sql_predictions(runs[0], tmp_path, QUOTES.to_dict("records")), [rates, rates])
    assert pd.read_csv(tmp_path / "tariff.csv").query("level in @SIZES").level.unique().tolist() == SIZES
    assert "ordered levels" in Page.of(runs[0]).text


def test_a_level_that_one_fold_lacks_and_a_monotone_partner(tmp_path):
    book = BOOK.assign(size=BOOK["size"].mask((BOOK.fold == 1) & (BOOK.policy % 9 == 0), "ML"))
    rising = {"columns": "power", "encode": "steps", "bands": 3, "monotone": "increasing"}
    assert_verifies(make_run(tmp_path, spec_with(recipe=[ORDERED, rising, {"interact": ["size", "power"]}]), book))


@pytest.mark.parametrize(
    ("recipe", "says"),
    [
        ([ORDERED | {"order": ["S", "M", "L", "Xl"]}], "the level 'XL', which order does not list"),
        ([{"columns": "size", "order": SIZES}], "set encode to steps"),
        ([ORDERED | {"clip": [0, 1]}], "is for numbers"),
        ([ORDERED | {"bands": 3}], "keep only one"),
        (
            [
                ORDERED | {"monotone": "increasing"},
                {"columns": "region"},
                {"interact": ["size", "region"], "levels": {"size": ["M"]}},
            ],
            "picking its levels",
        ),
    ],
)
def test_an_order_that_cannot_hold_is_refused(tmp_path, recipe, says):
    with pytest.raises(InputError, match=says):
        make_run(tmp_path, spec_with(recipe=recipe), BOOK)
