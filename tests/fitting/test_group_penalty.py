"""penalty: group. The random problems draw it too."""

import numpy as np
import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from tests.fitting.support import job, toy
from tests.runs.support import assert_verifies, failed, forge, make_run, portfolio, read, spec_with

GROUPED = [{"columns": ["colour", "noise"], "penalty": "group"}, {"columns": "x"}]


@pytest.mark.parametrize(("alpha", "strength"), [(1, 0.02), (0.5, 0.1), (1, 0.5)])
def test_balanced_levels_shrink_together_by_the_closed_form(tmp_path, alpha, strength):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"level": np.tile(list("abcd"), 30)})
    frame["y"] = frame.level.map({"a": 1.0, "b": 0.0, "c": -0.2, "d": 0.1}) + rng.normal(0, 0.3, len(frame))
    spec = {
        "data": {"target": "y"},
        "recipe": [{"columns": "level", "penalty": "group"}],
        "model": {"family": "gaussian"},
        "tuning": {"alpha": alpha, "lambda": strength},
    }
    pull = (frame.groupby("level").y.mean() - frame.y.mean()).to_numpy() / 4
    kept = max(0, 1 - strength * alpha * np.sqrt(4) / np.linalg.norm(pull))
    coefficients = enetcli.load_model(make_run(tmp_path, spec, frame)).coefficients
    np.testing.assert_allclose(coefficients, kept * pull / (1 / 4 + strength * (1 - alpha)), atol=1e-8)


def test_a_factor_of_noise_leaves_whole(fit):
    frame = toy(1500).assign(noise=np.random.default_rng(1).choice(list("abcdefghijkl"), 1500))
    run = fit(job(GROUPED, "gaussian", 1, [0.03]), frame)
    run.assert_optimal()
    is_zero = (run.table("refit/coefficients").set_index("term").coefficient == 0).groupby("term").mean()
    assert (is_zero["colour"], is_zero["noise"]) == (0, 1)


@pytest.mark.parametrize(("rows", "levels"), [(3000, 200), (60, 25)], ids=["a large factor", "more columns than rows"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_every_form_of_the_hessian(fit, family, rows, levels):
    rng = np.random.default_rng(2)
    frame = toy(rows).assign(**{name: [f"L{k}" for k in rng.integers(levels, size=rows)] for name in ("noise", "more")})
    recipe = [*GROUPED, {"columns": "more", "penalty": "group", "coefficient_bounds": [0, 1]}]
    if rows < 100:
        recipe.append({"interact": ["colour", "noise"], "penalty": "group"})
    run = fit(job(recipe, family, [1, 0.5], {"count": 8, "min_ratio": 0.01}), frame)
    run.assert_optimal()
    assert (run.table("cv/losses").kkt <= 1e-6).all()


def test_the_audit_judges_a_group_by_its_norm(tmp_path):
    recipe = [{"columns": "region", "penalty": "group"}, {"columns": "power"}, {"interact": "auto", "penalty": "group"}]
    run = make_run(tmp_path, spec_with(recipe=recipe), portfolio(1000))
    assert assert_verifies(run)["identical"] and all(read(run / "refit/model.json")["terms"][0]["coefficients"])
    forge(run, "refit/model.json", "terms", 0, "coefficients", 0, change=lambda value: value * (1 + 1e-6))
    assert "optimal" in failed(enetcli.verify_run(run, quick=True))


@pytest.mark.parametrize(
    ("entry", "says"), [({"columns": "power"}, "one line"), ({"columns": "region", "penalty_factor": 0}, "no effect")]
)
def test_a_group_that_could_have_no_effect_is_refused(tmp_path, entry, says):
    with pytest.raises(InputError, match=says):
        make_run(tmp_path, spec_with(recipe=[entry | {"penalty": "group"}]))
