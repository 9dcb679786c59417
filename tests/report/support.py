"""A small portfolio with awkward names, and ways to read a page."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd

import enetcli
from tests.conftest import write_job

SCRIPT = "<script>alert(1)</script>"
LEVELS = [SCRIPT, "O'Brien", "$x$", "=1+1", '"><b>&amp;', "{{ 7 * 7 }}"]
NAME = "<img src=x>"
SPEC = {
    "data": {"target": "claims", "exposure": "years", "id": "policy"},
    "test": {"where": {"column": "year", "at_least": 2025}},
    "folds": {"column": "part"},
    "recipe": [
        {"columns": NAME},
        {"columns": "age", "encode": "steps", "breaks": [30, 50]},
        {"columns": "value", "impute": "median", "flag_missing": True, "transform": "log"},
        {"interact": [NAME, "age"]},
    ],
    "model": {"family": "poisson"},
    "tuning": {"alpha": [0.5, 1], "lambda": [0.3, 0.03, 0.003, 0]},
}


def portfolio(seed=0, rows=1500):
    rng = np.random.default_rng(seed)
    level, age, value = rng.integers(len(LEVELS), size=rows), rng.integers(18, 80, rows), rng.lognormal(9, 0.6, rows)
    years = rng.uniform(0.2, 1, rows) * (rng.random(rows) > 0.02)
    rate = np.exp(0.2 * level + 0.6 * (age < 30) + 0.4 * (np.log(value) - 9) + 0.5 * (level == 1) * (age >= 50) - 1)
    columns = {"policy": np.arange(rows), "year": rng.integers(2022, 2026, rows), "part": rng.integers(3, size=rows)}
    columns |= {NAME: np.array(LEVELS)[level], "age": age, "value": np.where(rng.random(rows) < 0.05, np.nan, value)}
    return pd.DataFrame(columns | {"years": years, "claims": rng.poisson(rate * years)})


def make_run(folder, spec=SPEC, frame=None, stages=3):
    """The first so many of cv, refit and evaluate-test."""
    run = folder / "run"
    enetcli.cv(write_job(folder, spec, portfolio() if frame is None else frame), out=run)
    for stage in (enetcli.refit, enetcli.evaluate_test)[: stages - 1]:
        stage(run)
    return run


class Page(HTMLParser):
    """A page's tags, attributes and text."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), [], []
        self.feed(markup)
        self.text = " ".join("".join(self.pieces).split())

    @classmethod
    def of(cls, run, **options):
        with open(enetcli.report(run, **options)["out"], encoding="utf-8") as file:
            return cls(file.read())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)

    def values(self, attribute):
        return [value for name, value in self.attributes if name == attribute]

    @property
    def charts(self):
        return self.values("aria-label")
