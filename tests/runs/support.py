"""A small portfolio, runs made from it, and a forger who edits a run and mends every hash."""

import hashlib
import json

import numpy as np
import pandas as pd

import enetcli
from tests.conftest import write_job

SPEC = {
    "data": {"target": "claims", "exposure": "years", "id": "policy"},
    "test": {"where": {"column": "holdout", "equals": 1}},
    "folds": {"column": "fold"},
    "recipe": [
        {"columns": "age", "impute": "mean"},
        {"columns": "power", "encode": "steps", "breaks": [5, 8]},
        {"columns": "region"},
    ],
    "model": {"family": "poisson"},
    "tuning": {"alpha": [0.5], "lambda": {"count": 6, "min_ratio": 0.01}},
}


def portfolio(rows=400, seed=0, first=1):
    rng = np.random.default_rng(seed)
    age, power, years = rng.normal(45, 12, rows).round(1), rng.integers(3, 12, rows), rng.uniform(0.2, 1, rows).round(2)
    region = rng.choice(["north", "south", "west"], rows)
    claims = rng.poisson(years * np.exp(1 - 0.03 * age + 0.6 * (power >= 8) + 0.5 * (region == "west")))
    columns = {"policy": np.arange(first, first + rows), "claims": claims, "years": years, "power": power}
    columns |= {"age": np.where(rng.random(rows) < 0.05, np.nan, age), "region": region}
    return pd.DataFrame(columns | {"fold": rng.integers(1, 4, rows), "holdout": (rng.random(rows) < 0.25).astype(int)})


def spec_with(**sections):
    """SPEC with some sections replaced, or removed by None."""
    return {key: value for key, value in (SPEC | sections).items() if value is not None}


def without_ids(**sections):
    return spec_with(data={"target": "claims", "exposure": "years"}, **sections)


def make_run(folder, spec=SPEC, frame=None, name="run", assess=True, **options):
    """The spec and data go in folder/job-NAME, and the run in folder/NAME."""
    run = folder / name
    enetcli.cv(write_job(folder / f"job-{name}", spec, portfolio() if frame is None else frame), out=run, **options)
    enetcli.refit(run)
    if assess and "test" in spec:
        enetcli.evaluate_test(run)
    return run


def saved(frame, path):
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    return path


def read(path):
    return json.loads(path.read_text()) if path.suffix == ".json" else pd.read_parquet(path)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def visible(folder):
    """The hash of every file that is not hidden, by its relative path."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(own): sha256(folder / own) for own in paths if not any(part[0] == "." for part in own.parts)}


def mend_hashes(run):
    previous = None
    for path in (run / stage / "manifest.json" for stage in ("cv", "refit", "test") if (run / stage).exists()):
        manifest = read(path)
        manifest |= {"previous": previous, "files": {name: sha256(run / name) for name in manifest["files"]}}
        path.write_text(json.dumps(manifest))
        previous = sha256(path)


def forge(run, name, *keys, change):
    """Change one value: under some keys of a JSON file, or at (row or query, column) of a table."""
    path = run / name
    content = read(path)
    if path.suffix == ".json":
        holder = content
        for key in keys[:-1]:
            holder = holder[key]
        holder[keys[-1]] = change(holder[keys[-1]])
        path.write_text(json.dumps(content))
    else:
        row, column = content.query(keys[0]).index[0] if isinstance(keys[0], str) else keys[0], keys[1]
        content.loc[row, column] = change(content.loc[row, column])
        content.to_parquet(path, index=False)
    mend_hashes(run)


def failed(result):
    return [name for name, level in result["levels"].items() if level["status"] == "failed"]


def assert_verifies(run, **options):
    result = enetcli.verify_run(run, **options)
    assert result["passed"], result["levels"]
    return result
