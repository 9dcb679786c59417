"""Each kind of finding, planted in a book whose truth is known; and sound runs, which raise none."""

import json

import numpy as np
import pytest

import enetcli
from tests.benchmarks.alarms import TARGETS, TRUE_RECIPE, portfolio, sound_run
from tests.conftest import run_command, write_job
from tests.report.support import Page
from tests.runs.support import failed, forge, make_run

BOOK = portfolio(12_000, 1).assign(late=lambda rows: rows.policy >= 9000)
TESTED = {"test": {"where": {"column": "late", "equals": True}}}


def spec_of(family="poisson", recipe=TRUE_RECIPE, data=None, **sections):
    keys = {"data": TARGETS[family] | (data or {}), "recipe": recipe, "model": {"family": family}}
    return keys | {"folds": {"k": 3}, "tuning": {"alpha": 1, "lambda": 0.0005}} | sections


@pytest.fixture
def findings(tmp_path):
    """`findings(spec, frame)` takes a job through every stage, and returns its findings as one text."""
    return lambda spec, frame=BOOK: "\n".join(enetcli.refit(make_run(tmp_path, spec, frame))["attention"])


def later(claims):
    return BOOK.assign(claims=np.where(BOOK.late, claims, BOOK.claims))


@pytest.mark.parametrize("number", [0, 1, 2, 3, 4, 20, 24])
def test_a_sound_run_raises_nothing_and_may_grow(tmp_path, number):
    _, found, missed = sound_run(tmp_path, number)
    assert found == [] and not any(missed.values())


@pytest.mark.parametrize(
    ("frame", "says", "verdict"),
    [
        (BOOK, "", "did well"),
        (later(np.random.default_rng(0).poisson(BOOK.years * 0.45)), "no better than the empty model", "did badly"),
        (
            later(np.random.default_rng(0).poisson(BOOK.claims * 1.3)),
            "level of the prices is off",
            "did not do as expected",
        ),
    ],
)
def test_a_test_result_is_judged_first_and_in_words(findings, tmp_path, frame, says, verdict):
    found = findings(spec_of(**TESTED), frame)
    assert says in found and bool(found) == bool(says)
    text = Page.of(tmp_path / "run").text
    assert text.index(f"On the test rows, the model {verdict}") < text.index("Needs attention") < len(text) / 4
    assert found.partition("\n")[0] in text and ("Nothing was flagged" in text) != bool(says)


def test_a_leak_that_fades_in_the_test_rows_is_found(findings):
    noise = np.random.default_rng(0).normal(size=len(BOOK))
    frame = BOOK.assign(noise=BOOK.score + np.where(BOOK.late, 0.8, 0.1) * noise)
    assert "out of fold, which is more than chance" in findings(spec_of("gaussian", **TESTED), frame)


@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma", "gaussian"])
@pytest.mark.parametrize("age", [{"encode": "steps", "breaks": [50]}, {}])
def test_misfit_within_a_band_or_along_a_line_names_the_column_and_the_place(findings, family, age):
    (found,) = findings(spec_of(family, [TRUE_RECIPE[0], {"columns": "age"} | age])).splitlines()
    assert "where age is 18 to 2" in found or "where age is 2" in found


def test_misfit_among_filled_values_suggests_a_flag(findings):
    frame = BOOK.assign(noise=BOOK.noise.mask((BOOK.claims > 0) & (BOOK.policy % 4 == 0) | (BOOK.policy % 20 == 1)))
    recipe = [{"columns": ["fuel", "region"]}, {"columns": ["power", "noise"], "impute": "mean"}, TRUE_RECIPE[1]]
    assert "flag_missing: true" in findings(spec_of(recipe=recipe), frame)


def test_rows_of_one_customer_are_no_evidence_of_misfit(findings):
    frame = BOOK[:1000].loc[lambda rows: rows.index.repeat(12)]
    assert "misses" not in findings(spec_of("gaussian", data={"group": "policy"}), frame)


@pytest.mark.parametrize(
    ("change", "entry", "says"),
    [
        ({"region": "Isle"}, TRUE_RECIPE[0], "region Isle"),
        ({"flag": True}, {"columns": "flag"}, "flag 1"),
        ({"power": 900}, {"columns": "power", "encode": "steps", "breaks": [100, 500]}, "power [500, inf)"),
    ],
)
def test_an_extreme_relativity_on_few_claims_is_named(findings, change, entry, says):
    frame = BOOK.assign(flag=False)
    frame.loc[:2, [*change, "claims", "years"]] = [*change.values(), 2, 0.5]
    found = findings(spec_of(recipe=[entry], model={"family": "poisson", "standardize": True}), frame)
    assert f"The relativity of {says} is " in found and "rests on 6 claims" in found


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        (
            {"recipe": [TRUE_RECIPE[0], {"columns": "age", "encode": "steps", "breaks": [200]}]},
            "No column varies in age",
        ),
        ({"recipe": [{"columns": "power"}, {"columns": "region", "min_weight": 1e9}]}, "No column varies in region"),
        ({"tuning": {"alpha": 1, "lambda": 99}}, "has no terms"),
        ({"tuning": {"alpha": 1, "lambda": [0.05, 0.03]}}, "Extend the grid"),
        (
            {"data": {"cap": 1}},
            f"leaves {1 - BOOK.claims.clip(upper=1).sum() / BOOK.claims.sum():.0%} of claims unpriced",
        ),
        (
            {
                "recipe": [
                    {"columns": "fuel"},
                    {"columns": "power", "monotone": "increasing"},
                    {"interact": ["fuel", "power"], "keep_monotone": False},
                ]
            },
            "fuel:power can reverse",
        ),
    ],
)
def test_a_fault_in_the_model_is_named(findings, keys, says):
    assert says in findings(spec_of(**keys))


@pytest.mark.parametrize(
    ("keys", "column"),
    [
        ({"data": {"id": ["year", "holder"]}}, "holder"),
        ({"data": {"id": "policy"}}, "Customer No"),
        ({"data": {"id": ["year", "holder"], "group": "holder"}}, None),
        ({"data": {"id": ["year", "holder"]}, "folds": {"column": "part"}}, None),
    ],
)
def test_customers_in_several_folds_are_noticed(tmp_path, keys, column):
    frame = BOOK.assign(holder=BOOK.policy // 4, year=BOOK.policy % 4, part=BOOK.policy // 4 % 3)
    spec = write_job(tmp_path, spec_of(**keys), frame.assign(**{"Customer No": frame.holder}))
    found = enetcli.check(spec)["attention"]
    assert [f"set data.group: {column}" in finding for finding in found] == [True] * bool(column)
    assert enetcli.cv(spec, out=tmp_path / "run")["attention"] == found


def test_every_command_gives_the_same_list_and_none_can_be_edited_out(tmp_path):
    run = tmp_path / "run"
    spec = write_job(tmp_path, spec_of(recipe=[TRUE_RECIPE[0], {"columns": "age"}], **TESTED), BOOK)
    (finding,) = enetcli.cv(spec, out=run)["attention"]
    calls = ["cv", spec, "--out", run], ["refit", run], ["evaluate-test", run], ["promote", run, tmp_path / "live"]
    for words in calls:
        done = run_command(*words, "--json")
        assert json.loads(done.stdout)["attention"] == [finding] and done.stderr.count(finding) == 1
    assert enetcli.report(run)["attention"] == [finding]
    forge(run, "cv/diagnostics.json", "misfits", change=lambda _: [])
    assert failed(enetcli.verify_run(run)) == ["numbers"]
