"""Runs what docs/automation.md tells people to copy."""

import os
import re
import subprocess

import pandas as pd
import yaml

import enetcli
from tests.conftest import ROOT
from tests.runs.kill_runs import COMMAND
from tests.runs.support import portfolio, read, saved, visible

PAGE = (ROOT / "docs/automation.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_crontab_line_is_safe_to_run_twice(run, tmp_path):
    enetcli.promote(run, tmp_path / "runs/current")
    (tmp_path / "data").mkdir()
    saved(pd.concat([portfolio(), portfolio(20, seed=1, first=401)]), tmp_path / "data/latest.parquet")
    (tmp_path / "monthly.sh").write_text(block("sh"))
    line = block("crontab").splitlines()[-1].split(maxsplit=5)[5]
    assert "%" not in line, "cron would end the command there"
    line, states = line.replace("/srv/pricing", str(tmp_path)), []
    settings = {"PATH": f"{COMMAND.parent}:/usr/bin:/bin"} | {
        name: value for name, value in os.environ.items() if name in ("ENETCLI_CACHE", "XDG_CACHE_HOME")
    }
    for _ in range(2):
        done = subprocess.run(["/bin/sh", "-c", line], env=settings, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
        states.append(((tmp_path / "runs/current").resolve(), visible(tmp_path / "runs")))
    assert states[0] == states[1] and read(states[0][0] / "refit/data.json")["parent"]["run"] == str(run)


def test_the_workflow_keeps_the_kernel_cache_and_runs_that_script():
    (job,) = yaml.safe_load(block("yaml"))["jobs"].values()
    (cache,) = (step for step in job["steps"] if step.get("uses", "").startswith("actions/cache"))
    assert cache["with"]["path"] == job["env"]["ENETCLI_CACHE"]
    assert "sh monthly.sh" in [step.get("run") for step in job["steps"]]
