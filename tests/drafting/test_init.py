"""What `init` proposes, and that its drafts run."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from enetcli.spec import load_spec
from tests.conftest import MOTOR, run_command

ROWS = 600
FACTORS = {"year", "driver_age", "vehicle_age", "bonus_malus", "vehicle_value", "density", "region", "brand", "fuel"}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def frame(rng):
    x = rng.normal(size=ROWS)
    return pd.DataFrame({"x": x, "kind": rng.choice(list("abc"), ROWS), "y": rng.poisson(np.exp(x / 2 - 1.2))})


def drafted(folder, frame, name="data.parquet", **options):
    (frame.to_csv if name.endswith(".csv") else frame.to_parquet)(folder / name, index=False)
    result = enetcli.init(folder / name, options.pop("target", "y"), folder / "specs" / "spec.yaml", **options)
    assert result["predictors"], result["warnings"]
    return result, load_spec(result["spec"])


@pytest.mark.parametrize(
    ("target", "given", "family", "exposure", "predictors"),
    [
        ("claim_count", None, "poisson", "exposure", FACTORS),
        ("claim_cost", None, "tweedie", "exposure", FACTORS),
        ("claim_cost", "claim_count", "gamma", "claim_count", FACTORS),
        ("has_claim", None, "binomial", None, FACTORS | {"exposure"}),
    ],
)
def test_the_sample_portfolio(tmp_path, target, given, family, exposure, predictors):
    result = enetcli.init(MOTOR, target, tmp_path / "spec.yaml", exposure=given)
    assert [result[key] for key in ("family", "exposure", "id", "group")] == [
        family,
        exposure,
        "policy_id",
        "customer_id",
    ]
    assert set(result["predictors"]) == predictors


def test_leaks_are_found_by_their_values_alone(tmp_path, frame, rng):
    amount = frame.y * rng.gamma(2, 500, ROWS)
    leaks = {"a": amount, "b": amount.where(frame.y > 0), "c": np.where(frame.y > 0, "open", "none"), "d": -3 * frame.y}
    leaks |= {"e": amount * (rng.random(ROWS) < 0.3), "f": (frame.y > 0) + rng.normal(0, 0.05, ROWS)}
    fair = {"prior_claims": rng.poisson(0.1 + frame.y / 3), "rare": rng.random(ROWS) < 0.1}
    result, _ = drafted(tmp_path, frame.assign(**leaks, **fair))
    assert set(result["set_aside"]) == set(leaks)
    assert set(result["predictors"]) == {"x", "kind", *fair}


def test_a_total_and_a_count_beside_an_average(tmp_path, frame, rng):
    count, average = 1 + (rng.random(ROWS) < 0.25), rng.gamma(2, 500, ROWS)
    result, _ = drafted(tmp_path, frame.assign(y=average, a=average * count, b=count))
    assert (result["family"], set(result["set_aside"])) == ("gamma", {"a", "b"})


def test_test_rows_are_no_evidence(tmp_path, frame):
    is_test = np.arange(ROWS) >= 200
    leak = np.where(is_test, frame.y, np.arange(ROWS) % 3)
    result, _ = drafted(tmp_path, frame.assign(part=np.where(is_test, "Test", "train"), a=leak))
    assert "a" in result["predictors"]


@pytest.mark.parametrize("marks", [{"part": ["train", "test"]}, {"is_train": [1, 0]}])
def test_no_value_in_a_marked_test_row_changes_the_draft(tmp_path, frame, marks):
    is_test, drafts = np.arange(ROWS) % 4 == 0, []
    plain = frame.assign(y=1000 + frame.x, **{name: np.where(is_test, *labels[::-1]) for name, labels in marks.items()})
    changed = plain.copy()
    changed.loc[is_test, ["y", "x", "kind"]] = [np.nan, -999, "new"]
    changed.loc[0, "y"] = 1e9
    for number, rows in enumerate((plain, changed)):
        (folder := tmp_path / str(number)).mkdir()
        drafts.append(drafted(folder, rows)[1].with_data_path(Path()).model_dump())
    assert drafts[0] == drafts[1] and drafts[0]["model"]["family"] == "gaussian"


def test_splits_ids_and_text_are_never_predictors(tmp_path, frame, rng):
    others = {
        "cv_fold": np.arange(ROWS) % 4,
        "is_train": rng.random(ROWS) < 0.8,
        "split": rng.integers(3, size=ROWS),
        "ref": [f"P{k:04}" for k in range(ROWS)],
        "serial": rng.permutation(ROWS) + 1000,
        "notes": [f"The insured rang on day {k % 50} about a change of address" for k in range(ROWS)],
        "constant": 1,
    }
    result, spec = drafted(tmp_path, frame.assign(**others, region_id=rng.integers(25, size=ROWS)))
    assert set(result["predictors"]) == {"x", "kind", "region_id"}
    assert (spec.folds.column, spec.test.where[0].column, spec.data.id) == ("cv_fold", "is_train", ("ref",))
    assert spec.entries[-1].encode == "onehot"


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_awkward_names_gaps_and_labels(tmp_path, frame, rng, name):
    names = ["NO", "null", "1e3", "a: b", "#1", "[x]", "x*", 'say "hi"', "it's", "größe €", "two\nlines", "~", "a,b"]
    frame = frame.assign(**{own: np.where(rng.random(ROWS) < 0.05, np.nan, rng.normal(size=ROWS)) for own in names})
    frame["late?\nfamily: gamma"] = np.where(frame.pop("y") > 0, "on", "off")
    frame.iloc[-1, -1] = None
    result, spec = drafted(tmp_path, frame, name, target=frame.columns[-1])
    assert set(result["predictors"]) == {"x", "kind", *names}
    assert (spec.model.family, spec.data.positive) == ("binomial", "on")
    assert enetcli.check(spec)["data"]["filtered_rows"] == 1


def test_a_wide_file_gets_a_short_spec(tmp_path, rng):
    frame = (
        pd.DataFrame(rng.normal(size=(40, 1000)))
        .add_prefix("gene ")
        .assign(y=lambda own: own["gene 0"] + own["gene 1"])
    )
    frame.iloc[3, 500] = np.nan
    result, _ = drafted(tmp_path, frame.assign(fold=np.arange(40) % 4, batch=["a", "b"] * 20))
    assert len(result["predictors"]) == 1001
    assert (tmp_path / "specs" / "spec.yaml").stat().st_size < 1000


def test_a_stray_word_is_reported_and_never_made_a_level(tmp_path, frame):
    result, _ = drafted(tmp_path, frame.assign(age=["#DIV/0!", *(k % 60 for k in range(1, ROWS))]), "data.csv")
    assert "age" not in result["predictors"]
    assert "'#DIV/0!' in row 1" in result["warnings"][0]


def test_read_settings_are_options_and_go_into_the_spec(tmp_path, frame):
    frame.rename(columns={"x": "größe"}).to_csv(
        tmp_path / "d.csv", sep=";", decimal=",", encoding="cp1252", index=False
    )
    refused = run_command("init", "d.csv", "--target", "y", cwd=tmp_path)
    assert refused.returncode == 2 and "data.read.encoding" in refused.stderr
    options = ["--encoding", "cp1252", "--decimal", ",", "--type", "kind=text", "--json"]
    done = run_command("init", "d.csv", "--target", "y", *options, cwd=tmp_path)
    assert json.loads(done.stdout)["predictors"] == ["größe", "kind"]
    read = load_spec(tmp_path / "d.yaml").data.read
    assert (read.encoding, read.decimal, read.types) == ("cp1252", ",", {"kind": "text"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "knid"}, "no column 'knid'.*kind"),
        ({"target": "kind"}, "holds 'a', 'b', 'c'"),
        ({"exposure": "x"}, "0 or more"),
        ({"exposure": "y"}, "two different columns"),
        ({"read": {"encoding": "klingon"}}, "data.read.encoding"),
        ({"read": {"types": {"z": "text"}}}, "no column 'z'"),
    ],
)
def test_a_wrong_call_writes_nothing(tmp_path, frame, options, message):
    with pytest.raises(InputError, match=message):
        drafted(tmp_path, frame, **options)
    assert not (tmp_path / "specs").exists()


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "spec.yaml").write_text("mine")
    with pytest.raises(InputError, match="never overwrites"):
        enetcli.init(MOTOR, "claim_count", tmp_path / "spec.yaml")
    assert (tmp_path / "spec.yaml").read_text() == "mine"


def run_of_draft(folder, frame):
    result, spec = drafted(folder, frame)
    enetcli.cv(result["spec"], out=folder / "run")
    enetcli.refit(folder / "run")
    return enetcli.load_model(folder / "run"), spec


def test_a_draft_prices_tails_rare_amounts_and_codes_but_no_calendar_year(tmp_path, rng):
    rows = 20_000
    frame = pd.DataFrame({"bonus": 50 + rng.geometric(0.1, rows), "CalYear": rng.integers(2021, 2024, rows)})
    frame["arrears"] = np.where(rng.random(rows) < 0.04, rng.integers(100, 4000, rows), 0)
    frame["score"] = np.where(rng.random(rows) < 0.05, -1, rng.integers(300, 900, rows))
    groups = frame["bonus"] > 90, frame["arrears"] > 0, frame["score"] < 0
    frame["y"] = rng.poisson(np.exp(np.sum(groups, axis=0) + 0.1 * (frame["CalYear"] - 2021) - 1.5))
    model, spec = run_of_draft(tmp_path, frame)
    assert [entry.special for entry in spec.entries if entry.special] == [(-1,)]
    expected = model.predict(frame.drop(columns="CalYear"))["prediction"]
    assert [frame["y"][rows].sum() / expected[rows].sum() for rows in groups] == pytest.approx([1] * 3, abs=0.15)


@pytest.mark.parametrize(
    ("name", "values", "keys"),
    [
        ("accident_year", range(2015, 2025), {"encode": "onehot", "control": True}),
        ("year_built", range(2015, 2025), {"encode": "auto"}),
        ("balance", range(-5, 50), {"encode": "auto"}),
        ("change", [-999, *range(-5, 50)], {"encode": "auto", "special": (-999,)}),
        ("days", [999, *range(30)], {"encode": "auto", "special": (999,)}),
        ("points", range(900, 1000), {"encode": "auto"}),
    ],
)
def test_years_and_codes_are_told_from_ordinary_numbers(tmp_path, frame, rng, name, values, keys):
    _, spec = drafted(tmp_path, frame.assign(y=frame["x"] + rng.normal(size=ROWS), **{name: rng.choice(values, ROWS)}))
    (entry,) = (entry for entry in spec.entries if name in entry.columns)
    assert entry.model_dump(exclude_defaults=True, exclude={"columns"}) == keys
    assert spec.recipe[-1].interact == "auto"


def drafted_facts(folder, frame):
    frame.to_csv(folder / "book.csv", index=False)
    return enetcli.init(folder / "book.csv", frame.columns[-1], folder / "book.yaml")


@pytest.mark.parametrize("name", ["sample_weight", "wt", "Weight"])
def test_a_sampling_weight_is_the_weight_and_a_vehicles_is_a_predictor(tmp_path, frame, rng, name):
    frame = frame.assign(kerb_weight=rng.integers(900, 2000, ROWS), **{name: np.where(frame.y, 1, 20)})
    facts = drafted_facts(tmp_path, frame[["x", "kerb_weight", name]].assign(fraud=(frame.y > 0).astype(int)))
    assert (facts["weight"], facts["predictors"]) == (name, ["x", "kerb_weight"])


def test_a_customer_is_the_group_despite_a_blank(tmp_path, frame):
    frame.insert(0, "customer_id", (np.arange(ROWS) // 3).astype(float))
    frame.loc[7, "customer_id"] = None
    facts = drafted_facts(tmp_path, frame)
    assert (facts["group"], facts["warnings"]) == ("customer_id", [])


def test_past_claims_are_kept_and_other_claims_of_the_period_are_not(tmp_path, rng):
    years = rng.uniform(0.05, 1, 5000)
    claims = rng.poisson(0.3 * years)
    columns = {"exposure": years, "clm_freq": rng.poisson(0.5, 5000), "claims_3y": rng.poisson(0.5, 5000)}
    columns |= {"glass_claims": rng.poisson(0.3 * years), "claims": claims}
    facts = drafted_facts(tmp_path, pd.DataFrame(columns))
    assert (facts["predictors"], list(facts["set_aside"])) == (["clm_freq", "claims_3y"], ["glass_claims"])
    assert ["clm_freq" in warning for warning in facts["warnings"]] == [True]


def test_every_column_that_is_set_aside_is_printed(tmp_path, frame):
    frame.assign(**{f"same_{k}": 1 for k in range(35)}).to_csv(tmp_path / "book.csv", index=False)
    printed = run_command("init", "book.csv", "--target", "y", cwd=tmp_path).stdout
    assert printed.count("it is the same in every row") == 35
