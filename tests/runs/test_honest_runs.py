"""verify-run must pass every honest run, wherever it and its data have gone."""

import shutil

import numpy as np
import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from tests.conftest import write_job
from tests.runs.support import (
    SPEC,
    assert_verifies,
    failed,
    forge,
    make_run,
    portfolio,
    read,
    saved,
    spec_with,
    without_ids,
)

FAMILIES = [
    {"family": "gaussian"},
    {"family": "gaussian", "standardize_target": True},
    {"family": "gaussian", "target_transform": "log"},
    {"family": "binomial"},
    {"family": "poisson"},
    {"family": "gamma"},
    {"family": "tweedie", "power": 1.4},
    {"family": "negative_binomial", "theta": 2},
]
AGE = [
    {"impute": "median", "flag_missing": True},
    {"impute": "mean", "encode": "spline", "bands": 3},
    {"impute": 40, "encode": "bins", "bands": 4},
    {"impute": "mean", "encode": "steps", "bands": 5, "monotone": "decreasing"},
    {"impute": "mean", "coefficient_bounds": [-0.001, 0.001], "penalty_factor": 2},
]


def shuffled(frame):
    return frame.sample(frac=1, random_state=1)[frame.columns[::-1]]


def random_job(seed):
    rng, frame, model = np.random.default_rng(seed), portfolio(240, seed), dict(FAMILIES[seed % len(FAMILIES)])

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    if model["family"] == "binomial":
        frame["claims"] = np.minimum(frame.claims, 1)
    elif model["family"] in ("gaussian", "gamma"):
        frame["claims"] = frame.claims + rng.uniform(0.1, 1, len(frame))
    frame["years"] *= rng.random(len(frame)) > 0.03
    frame["base"], frame["constant"] = rng.uniform(0.5, 2, len(frame)), 0.1
    recipe = [
        {"columns": "age", **pick(*AGE)},
        {"columns": "power", **pick({}, {"penalty_factor": 0}, {"encode": "onehot", "min_weight": 12})},
        {"columns": ["region", "constant"], **pick({}, {"standardize": False})},
        *pick([], [{"interact": ["age", "region"]}], [{"interact": ["power", "age"]}]),
    ]
    spec = spec_with(
        data={"target": "claims", "id": "policy", "weight": "years"}
        | pick({}, {"offset": {"column": "base", "transform": "log"}}),
        folds=pick({"column": "fold"}, {"column": "fold", "forward": True}, {"k": 3, "repeats": 2}),
        recipe=recipe,
        model=model | {"intercept": pick(True, True, False), "standardize": pick(True, True, False)},
        tuning={"alpha": pick([0], [0.5, 1], [1]), "lambda": {"count": 4, "min_ratio": 0.02}},
    )
    return spec, frame


def check_job(folder, spec, frame):
    run = make_run(folder, spec, frame)
    assert assert_verifies(run)["identical"]
    assert_verifies(run, data=saved(shuffled(frame), folder / "moved.parquet"))
    return run


@pytest.mark.parametrize("seed", [*range(8), 37, 56, 62, 147])
def test_random_jobs_verify_in_any_order(tmp_path, seed):
    check_job(tmp_path, *random_job(seed))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(("shift", "scale", "entry"), [(1e9, 1, {}), (1e9, 1, {"penalty_factor": 0}), (0, 1e-8, {})])
def test_columns_in_awkward_units(tmp_path, family, shift, scale, entry):
    frame = portfolio().assign(age=lambda own: own.age.fillna(40) / 12 * scale + shift)
    recipe = [{"columns": "age", **entry}, {"columns": ["power", "region"]}]
    run = check_job(tmp_path, spec_with(recipe=recipe, model={"family": family}), frame)
    forge(run, "refit/model.json", "terms", 1, "coefficients", 0, change=lambda value: value * 1.01)
    assert "optimal" in failed(enetcli.verify_run(run, quick=True))


@pytest.mark.parametrize(
    "recipe",
    [
        [{"columns": ["power", "region"], "penalty_factor": 0}],
        [{"columns": "region", "penalty_factor": 0}, {"columns": "coast"}],
        [{"columns": "power", "monotone": "decreasing"}],
        [{"columns": "holdout_copy"}],
    ],
)
def test_a_nil_gradient_scale(tmp_path, recipe):
    frame = portfolio().assign(coast=lambda own: own.region == "west", holdout_copy=lambda own: own.holdout)
    assert read(check_job(tmp_path, spec_with(recipe=recipe), frame) / "cv/selection.json")["lambda"] == 0


def test_coefficients_at_their_bounds(tmp_path):
    columns = {f"x{k}": np.random.default_rng(k).normal(size=400) for k in range(30)}
    recipe = [{"columns": "x*", "coefficient_bounds": [-0.001, 0.001]}]
    run = check_job(
        tmp_path, spec_with(recipe=recipe, tuning={"alpha": 0.5, "lambda": [1e-4]}), portfolio().assign(**columns)
    )
    assert read(run / "refit/coefficients.parquet").coefficient.abs().median() == pytest.approx(0.001)


def test_a_factor_of_very_many_levels(tmp_path):
    frame = portfolio(60_000).assign(region=lambda own: "z" + (own.policy % 20_000).astype(str))
    run = make_run(tmp_path, spec_with(test=None, tuning={"alpha": 0.5, "lambda": [0.01]}), frame)
    assert read(run / "refit/fit.json")["columns"] > 20_000
    assert_verifies(run, quick=True)


def test_more_columns_than_rows(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 90))).add_prefix("x")
    frame = frame.assign(y=frame.x0 + frame.x1**2 + 1e6, n=range(30))
    data, model = {"target": "y", "id": "n"}, {"family": "gaussian"}
    check_job(tmp_path, spec_with(data=data, test=None, folds={"k": 3}, recipe=[{"columns": "x*"}], model=model), frame)


@pytest.mark.parametrize("kind", ["vector", "labels", "by_id"])
def test_a_copied_run_needs_only_its_data(tmp_path, kind):
    frame = portfolio().assign(policy=lambda own: "P-" + own.policy.astype(str))
    development, test = frame[frame.holdout == 0], frame[frame.holdout == 1]
    home = tmp_path / "home"
    home.mkdir()
    file = saved(development[["fold"] + ["policy"] * (kind == "by_id")], home / "folds.csv")
    folds = {"vector": development.fold.tolist()} if kind == "vector" else {"path": str(file)}
    run = make_run(home, spec_with(folds=folds, test={"path": str(saved(test, home / "test.parquet"))}), development)
    moved = {"data": saved(shuffled(development), tmp_path / "a.csv")}
    assert "another order" in assert_verifies(run, quick=True, **moved)["levels"]["design"]["notes"][0]
    copy = shutil.copytree(run, tmp_path / "copy")
    shutil.rmtree(home)
    for given, flag in (({}, "--data"), (moved, "--test-data")):
        with pytest.raises(InputError, match=flag):
            enetcli.verify_run(copy, **given)
    assert_verifies(copy, test_data=saved(shuffled(test), tmp_path / "b.csv"), **moved)


def test_later_stages_may_have_read_another_order(tmp_path):
    run, moved = tmp_path / "run", saved(shuffled(portfolio()), tmp_path / "moved.csv")
    enetcli.cv(write_job(tmp_path, SPEC, portfolio()), out=run)
    assert assert_verifies(run)["levels"]["optimal"]["status"] == "skipped"
    enetcli.refit(run, data=moved)
    enetcli.evaluate_test(run, data=moved)
    assert_verifies(run)


def test_without_ids_another_order_is_named(tmp_path):
    run = make_run(tmp_path, without_ids())
    assert_verifies(run, data=saved(portfolio(), tmp_path / "same.csv"))
    result = enetcli.verify_run(run, data=saved(shuffled(portfolio()), tmp_path / "moved.csv"))
    assert failed(result) == ["design"] and "order" in result["levels"]["design"]["differences"][0]["what"]


@pytest.mark.parametrize("holdout", [0, 1])
def test_one_changed_value_in_the_data_fails(finished, tmp_path, holdout):
    frame = portfolio()
    frame.loc[frame.index[frame.holdout == holdout][0], "power"] += 1
    changed = saved(frame, tmp_path / "changed.csv")
    assert failed(enetcli.verify_run(finished, data=changed)) == ["design"]
    with pytest.raises(InputError, match="has changed"):
        (enetcli.evaluate_test if holdout else enetcli.refit)(finished, data=changed)


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_snapshot_outlives_its_source(tmp_path, name):
    frame = portfolio().assign(secret="x")
    spec = write_job(
        tmp_path, spec_with(data=SPEC["data"] | {"path": name, "filter": {"column": "power", "above": 3}}), frame
    )
    if name == "data.csv":
        frame.to_csv(tmp_path / name, sep=";", decimal=",", index=False)
    run = tmp_path / "run"
    enetcli.cv(spec, out=run, snapshot=True)
    saved(portfolio(seed=9), tmp_path / name)
    enetcli.refit(run)
    enetcli.evaluate_test(run)
    assert assert_verifies(run)["identical"]
    assert set(read(run / "cv/data.snapshot.parquet")) == set(frame) - {"secret"}
