"""`check`, `schema` and shell completion."""

import json
import os

import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from enetcli.spec import json_schema
from tests.conftest import CONFIGS, run_command, write_job


def test_check_foretells_the_run(sample_run, motor):
    result = enetcli.check(CONFIGS / "frequency.yaml")
    folds = pd.read_parquet(sample_run / "cv" / "folds.parquet").groupby("fold").weight
    terms = pd.read_parquet(sample_run / "refit" / "coefficients.parquet").term[1:]
    assert (result["data"]["rows"], result["data"]["test_rows"]) == (
        (motor.year < 2025).sum(),
        (motor.year == 2025).sum(),
    )
    assert {fold["fold"]: fold["rows"] for fold in result["folds"]} == folds.size().to_dict()
    assert [fold["weight"] for fold in result["folds"]] == pytest.approx(folds.sum().tolist())
    assert {term["term"]: term["columns"] for term in result["terms"]} == terms.value_counts().to_dict()
    assert result["columns"] == len(terms)
    assert result["candidates"] == len(pd.read_parquet(sample_run / "cv" / "summary.parquet"))


def test_check_loads_no_compiler_and_writes_nothing(tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "XDG_CACHE_HOME": str(tmp_path)}
    done = run_command("check", CONFIGS / "tariff.yaml", cwd=tmp_path, env=environment)
    assert "fuel:vehicle_age  interaction" in done.stdout and "GB of memory" in done.stdout
    assert "numpy" in done.stderr and "numba" not in done.stderr and "llvmlite" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_check_refuses_what_cv_would(tmp_path, motor):
    spec = {"data": {"target": "claim_count"}, "recipe": [{"columns": "vehicle_value"}], "model": {"family": "poisson"}}
    with pytest.raises(InputError, match="impute"):
        enetcli.check(write_job(tmp_path, spec, motor))


def test_schema_is_printed():
    assert json.loads(run_command("schema").stdout) == json_schema()


def test_the_shell_completes_options():
    words = {"_ENETCLI_COMPLETE": "bash_complete", "COMP_WORDS": "enetcli export run --format s", "COMP_CWORD": "4"}
    assert run_command(env=os.environ | words).stdout.split() == ["plain,sql"]
