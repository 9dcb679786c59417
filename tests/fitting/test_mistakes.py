"""Specs that could be fitted, but that would give a wrong price."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from tests import oracle
from tests.conftest import write_job
from tests.fitting.support import DEFAULTS, job, toy


@pytest.fixture
def check(tmp_path):
    return lambda spec, frame: enetcli.check(write_job(tmp_path, spec, frame))


@pytest.mark.parametrize(
    "offset", [{"column": "Years", "transform": "log"}, {"column": "months", "transform": "log"}, "log_years"]
)
def test_exposure_that_would_count_twice_is_refused(check, frame, offset):
    frame = frame.assign(months=12 * frame.years, log_years=np.log(frame.years).round(3))
    with pytest.raises(InputError, match="'years', so a row's exposure would count twice"):
        check(job(family="poisson", data={"exposure": "years", "offset": offset}), frame)


@pytest.mark.parametrize("years", [toy().years, 1.0])
def test_exposure_beside_another_offset_is_accepted(check, frame, years):
    data = {"exposure": "years", "offset": {"column": "u", "transform": "log"}}
    assert check(job(family="poisson", data=data), frame.assign(years=years))["data"]["rows"] == len(frame)


@pytest.mark.parametrize("key", ["equals", "in", "not_in"])
@pytest.mark.parametrize("section", ["test", "data"])
@pytest.mark.parametrize(
    ("named", "held"),
    [("test", "Test"), ("tset", "test"), ("test", "testing"), ("hold_out", "Hold out"), ("Zurich", "Zürich")],
)
def test_a_near_spelling_in_a_condition_is_refused(check, frame, key, section, named, held):
    frame["sample"] = np.resize(["train", held, "spare", "train"], len(frame))
    condition = {"column": "sample", key: named if key == "equals" else ["spare", named]}
    with pytest.raises(InputError, match=f"names '{named}', but column 'sample' of data.parquet has '{held}'"):
        check(job(**{section: {"where" if section == "test" else "filter": condition}}), frame)


def test_a_second_spelling_in_a_later_piece_is_refused_unless_case_is_declared_to_matter(check, frame, monkeypatch):
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 100)
    frame["sample"] = np.select([frame.index < 30, frame.index > 230], ["test", "TEST"], "train")
    test = {"where": {"column": "sample", "equals": "test"}}
    with pytest.raises(InputError, match="has 'TEST'"):
        check(job(test=test), frame)
    assert check(job(test=test, data={"read": {"types": {"sample": "text"}}}), frame)["data"]["test_rows"] == 30


@pytest.mark.parametrize(
    ("absent", "held"),
    [
        ("R12", ["R11", "R13"]),
        ("inactive", ["active"]),
        ("Class C", ["Class A", "Class B"]),
        ("AA+", ["AA-", "AA"]),
        ("0", ["1", ""]),
        ("2024", ["2023"]),
    ],
)
def test_a_value_that_is_merely_absent_is_accepted(check, frame, absent, held):
    spec = job(data={"filter": {"column": "code", "not_in": absent}})
    assert check(spec, frame.assign(code=np.resize(held, len(frame))))["data"]["filtered_rows"] == 0


@pytest.mark.parametrize("test", [{"where": {"column": "age", "at_least": 2025}}, {"fraction": 1e-9}])
def test_a_test_rule_that_reserves_nothing_is_refused(check, frame, test):
    with pytest.raises(InputError, match="reserves no row"):
        check(job(test=test), frame)


@pytest.mark.parametrize("shift", [-5, -0.2, 0, 5])
def test_gini_prefers_the_model_that_ranks_well_whatever_the_sign_of_the_total(fit, frame, shift):
    frame["amount"] += shift - frame["amount"].mean()
    run = fit(job(alpha=1, lam=[10, 0.01], tuning={"loss": "gini"}, test={"fraction": 0.3}), frame)
    assert run.selection["lambda"] == 0.01
    gini, tested = run.test_metrics()["gini"], run.table("test/predictions")
    assert 0 < gini < 2
    assert gini == pytest.approx(
        oracle.gini(frame.amount[tested.row - 1].to_numpy(), tested.prediction, 1 + 0 * tested.row)
    )


OTHER_SIDES = [
    {"columns": "kind"},
    {"columns": "colour", "reference": "red", "penalty_factor": 0},
    {"columns": "x"},
    {"columns": "x", "encode": "steps", "breaks": [0]},
    {"columns": "x", "encode": "spline", "bands": 2},
    {"columns": "x", "encode": "auto"},
    {"columns": "x", "monotone": True},
]
OWN_SIDES = [{}, {"encode": "steps", "bands": 5}, {"encode": "auto"}]


@pytest.mark.parametrize(("number", "sides"), list(enumerate(product(OWN_SIDES, OTHER_SIDES))))
def test_monotone_holds_in_every_cell_of_an_interaction(fit, number, sides):
    (own, other), (direction, sign) = sides, [("increasing", 1), ("decreasing", -1)][number % 2]
    frame, other = toy(600), other | ({"monotone": direction} if "monotone" in other else {})
    name = other["columns"]
    slope = np.where(frame[name] > {"kind": "car", "colour": "pink", "x": 0}[name], 1, -1)
    frame["amount"] += slope * frame.age / 10
    recipe = [{"columns": "age", "monotone": direction} | own, other, {"interact": [name, "age"]}, {"interact": "auto"}]
    run = fit(job(recipe, lam=1e-4, model=DEFAULTS), frame)
    values = np.linspace(-4, 4, 9) if name == "x" else [*frame[name].unique(), "unseen"]
    grid = pd.DataFrame(product(values, range(15, 45)), columns=[name, "age"])
    rises = sign * np.diff(run.predict(grid).reshape(len(values), -1))
    assert rises.min() > -1e-9
    assert rises.sum(axis=1).max() > 0.5 or "monotone" in other, "the cells that do go that way lost their curve"


def test_opposite_directions_cannot_be_crossed_unless_the_interaction_is_set_free(check, frame):
    entries = [{"columns": "age", "monotone": "increasing"}, {"columns": "x", "monotone": "decreasing"}]
    with pytest.raises(InputError, match="both directions"):
        check(job([*entries, {"interact": ["age", "x"]}]), frame)
    assert check(job([*entries, {"interact": ["age", "x"], "keep_monotone": False}]), frame)["columns"] == 3
