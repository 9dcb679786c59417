"""How often a sound run raises a finding, and how often ordinary growth misses a default gate.

python -m tests.benchmarks.alarms [RUNS]
"""

import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import enetcli
from tests.conftest import write_job

TARGETS = {
    "poisson": {"target": "claims", "exposure": "years"},
    "binomial": {"target": "lapsed"},
    "gamma": {"target": "size"},
    "tweedie": {"target": "cost", "exposure": "years"},
    "gaussian": {"target": "score"},
}
SIZES = (5_000, 10_000, 20_000, 40_000)
GROWTH = (0.02, 0.1, 0.25)
TRUE_RECIPE = [
    {"columns": ["fuel", "region", "power", "noise"]},
    {"columns": "age", "encode": "steps", "breaks": [25, 45, 70]},
]
AUTO_RECIPE = [
    {"columns": ["fuel", "region"]},
    {"columns": ["power", "noise", "age"], "encode": "auto"},
    {"interact": "auto"},
]


def portfolio(rows, seed):
    """A book whose true model each recipe can express. Claim sizes are lognormal, with a heavy tail."""
    rng = np.random.default_rng(seed)
    region = np.minimum(rng.geometric(0.3, rows), 15)
    frame = pd.DataFrame({"policy": np.arange(rows), "fuel": rng.choice(["Diesel", "Petrol"], rows)})
    frame = frame.assign(
        region=[f"R{k}" for k in region], power=rng.integers(50, 200, rows), noise=rng.normal(size=rows)
    )
    frame = frame.assign(age=rng.integers(18, 85, rows), years=rng.uniform(0.2, 1, rows).round(2))
    eta = 0.35 * (frame.fuel == "Diesel") + 0.3 * np.sin(region) + (frame.power - 125) / 150
    eta += 0.9 * (frame.age < 25) + 0.3 * (frame.age >= 70)
    claims = rng.poisson(0.3 * frame.years * np.exp(eta))
    sizes = rng.lognormal(7, 1, claims.sum())
    cost = np.bincount(np.repeat(np.arange(rows), claims), sizes, rows)
    outcomes = {
        "lapsed": rng.binomial(1, expit(eta - 2)),
        "size": rng.lognormal(7 + eta, 1),
        "score": rng.normal(eta - 0.5),
    }
    return frame.assign(claims=claims, cost=cost, **outcomes)


def sound_run(folder, number):
    """Return the findings of one run through all three stages, and the gates missed at each rate of growth."""
    family, rows = list(TARGETS)[number % 5], SIZES[number // 5 % 4]
    is_auto = number // 20 % 2
    spec = {
        "data": TARGETS[family] | {"id": "policy"},
        "test": {"fraction": 0.2},
        "folds": {"k": 5},
        "recipe": AUTO_RECIPE if is_auto else TRUE_RECIPE,
        "model": {"family": family} | ({"power": 1.5} if family == "tweedie" else {}),
        "tuning": {"alpha": 1, "lambda": {"count": 20, "min_ratio": 1e-3}} if is_auto else {},
    }
    frame, run = portfolio(2 * rows, number), folder / "run"
    enetcli.cv(write_job(folder, spec, frame[:rows]), out=run)
    enetcli.refit(run)
    findings, missed = enetcli.evaluate_test(run)["attention"], {}
    for growth in GROWTH:
        gates = enetcli.refit(run, new_data=frame[: int(rows * (1 + growth))], out=folder / str(growth))["gates"]
        missed[growth] = {gate["name"]: round(gate["value"], 3) for gate in gates if not gate["passed"]}
    return f"{family}, {rows:,} rows", findings, missed


def main(runs):
    logging.disable(logging.WARNING)
    alarms, stops = 0, Counter()
    for number in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            name, findings, missed = sound_run(Path(folder), number)
        alarms += bool(findings)
        stops.update(growth for growth, gates in missed.items() if gates)
        for line in [*findings, *(f"{growth:.0%} growth: {gates}" for growth, gates in missed.items() if gates)]:
            print(f"run {number} ({name}): {line}", flush=True)
    print(f"{alarms} of {runs} sound runs raised a finding.")
    print(*(f"{stops[growth]} missed a default gate at {growth:.0%} growth." for growth in GROWTH), sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
