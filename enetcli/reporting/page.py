"""`report`: gather what a run holds, and write it as one page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

import enetcli
from enetcli.atomic import replacing
from enetcli.errors import InputError
from enetcli.model.model import Model, load_model
from enetcli.notices import log
from enetcli.reporting import wording
from enetcli.reporting.changes import Changes
from enetcli.reporting.factors import ranked_factors
from enetcli.reporting.fits import term_fits
from enetcli.reporting.performance import Ranked, performance_charts
from enetcli.reporting.record import read_record
from enetcli.reporting.samples import Sample, assessed_sample, development_sample
from enetcli.reporting.search import curve_charts, path_chart
from enetcli.rundir.run import MODEL, Run
from enetcli.stages.deployed import refuse_output
from enetcli.stages.sources import StrPath
from enetcli.workers import Workers


@dataclass
class Omissions:
    """The charts that the page lacks, and why."""

    notes: list[str] = field(default_factory=list)

    def attempt(self, load: Callable[[], Sample], charts: str, is_given: bool) -> Sample | None:
        """A file that has gone or changed costs some charts. One that the caller named must be right."""
        try:
            return load()
        except InputError as problem:
            if is_given:
                raise
            self.notes.append(f"This page lacks {charts}. {' '.join(str(problem).splitlines())}")
            log.warning("%s", self.notes[-1])
            return None


def _samples(
    run: Run, model: Model | None, data: StrPath | None, test_data: StrPath | None
) -> tuple[Sample | None, Sample | None, list[str]]:
    omissions, test = Omissions(), None
    with Workers() as workers:
        development = omissions.attempt(
            partial(development_sample, run, model, workers, data),
            "the sizes of effects, the factor charts, "
            + "the spread of prediction changes, " * (not run.has("cv"))
            + "and the development rows' lift, calibration and curves",
            data is not None,
        )
        if model and run.has("test"):
            test = omissions.attempt(
                partial(assessed_sample, run, model, workers, data, test_data),
                "the test rows' lift, calibration and curves",
                test_data is not None or (data is not None and "test" not in run.inputs),
            )
        elif test_data is not None:
            log.warning("--test-data was not read: evaluate-test has not assessed %s.", run.path)
    return development, test, omissions.notes


@np.errstate(all="ignore")
def page_contents(run: Run, data: StrPath | None = None, test_data: StrPath | None = None) -> dict[str, Any]:
    """Everything that the templates show."""
    run.confirm(*(name for stage in run.stages for name in run.manifest(stage)["files"]))
    words, record = wording.Words.of(run.spec), read_record(run)
    model = load_model(run.path / MODEL) if run.has("refit") else None
    parent = None if run.has("cv") else load_model(run.path / "refit/parent_model.json")
    development, test, omitted = _samples(run, model, data, test_data)
    ranked, terms = [Ranked.of(sample) for sample in (development, test) if sample], term_fits(run, model, parent)
    selection = record["selection"]
    return record | {
        "words": words,
        "omitted": omitted,
        "ranked": ranked,
        "development": ranked[0] if development else None,
        "performance": performance_charts(ranked, words),
        "changes": Changes.of(development, parent, words) if development and parent else None,
        "terms": terms,
        "factors": ranked_factors(terms, development, words),
        "curves": curve_charts(run, selection) if selection else [],
        "paths": path_chart(run, selection) if selection else None,
    }


def _render(contents: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("enetcli.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    formats = (wording.number, wording.signed, wording.percent, wording.counted, wording.loss_name)
    environment.filters |= {function.__name__: function for function in formats}
    return environment.get_template("page.html").render(
        contents, metric_names=wording.METRICS, version=enetcli.__version__
    )


def report(
    run: StrPath, out: StrPath | None = None, data: StrPath | None = None, test_data: StrPath | None = None
) -> dict[str, Any]:
    """Write the page to `out`, by default RUN.html beside the run. `data` and `test_data` are its files, if moved."""
    opened = Run.open(run)
    target = Path(out or f"{opened.path.resolve()}.html")
    refuse_output(target, opened.path, data, test_data)
    contents = page_contents(opened, data, test_data)
    with replacing(target) as draft:
        size = draft.write_bytes(_render(contents).encode(errors="replace"))
    facts = {"run": str(opened.path), "hash": opened.hash, "stages": opened.stages, "out": str(target), "bytes": size}
    return facts | {"attention": contents["attention"], "omitted": contents["omitted"]}
