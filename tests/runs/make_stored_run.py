"""Makes tests/runs/stored/, the proof that later releases open today's format: `python -m tests.runs.make_stored_run`.

Run it only while the format is unreleased. After that, the stored runs stay as they are.
"""

import shutil
import tempfile
from pathlib import Path

import enetcli
from tests.runs.support import SPEC, make_run, mend_hashes, portfolio, read, saved, sha256, spec_with

STORED = Path(__file__).with_name("stored")
ELSEWHERE = "/nonexistent/pricing"
RECIPE = [
    {"columns": "age", "impute": "median", "flag_missing": True, "encode": "spline", "bands": 2},
    *SPEC["recipe"][1:],
    {"interact": ["power", "region"]},
]


def _without_path(run, folder):
    """Move every recorded path to a place that no machine has, and mend the hashes that cover them."""
    old = sha256(run / "spec.yaml")
    for path in (*run.rglob("*.json"), run / "spec.yaml"):
        path.write_text(path.read_text().replace(str(folder), ELSEWHERE))
    for path in run.glob("*/manifest.json"):
        path.write_text(path.read_text().replace(old, sha256(run / "spec.yaml")))
    mend_hashes(run)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        spec = spec_with(data=SPEC["data"] | {"path": "data.csv"}, recipe=RECIPE)
        run = make_run(folder, spec, portfolio(200))
        _without_path(run, folder)
        shutil.rmtree(STORED, ignore_errors=True)
        shutil.copytree(run, STORED / "run", ignore=shutil.ignore_patterns(".*"))
        saved(portfolio(200), STORED / "data.csv")
    assert enetcli.verify_run(STORED / "run", data=STORED / "data.csv")["identical"]
    print(f"Wrote {STORED}, in format {read(STORED / 'run/cv/manifest.json')['format']}.")


if __name__ == "__main__":
    main()
