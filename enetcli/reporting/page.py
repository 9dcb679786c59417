"""Gathers what a run holds, and renders it as one page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jinja2
import numpy as np

import enetcli
from enetcli.api_types import StrPath
from enetcli.errors import InputError
from enetcli.notices import log
from enetcli.reporting import wording
from enetcli.reporting.changes import Changes
from enetcli.reporting.factors import ranked_factors
from enetcli.reporting.performance import Ranked, performance_charts
from enetcli.reporting.record import read_record
from enetcli.reporting.samples import Sample, assessed_sample, development_sample
from enetcli.reporting.search import curve_charts, path_chart
from enetcli.reporting.term_fits import term_fits
from enetcli.runs.artifacts import MODEL, PARENT_MODEL
from enetcli.runs.final_model import FinalModel, read_model
from enetcli.runs.fold_models import read_fold_models
from enetcli.runs.run import Run
from enetcli.workers import Workers


@dataclass
class Omissions:
    """The charts that the page lacks, and why."""

    notes: list[str] = field(default_factory=list)

    def attempt(self, load: Callable[[], Sample], charts: str, is_given: bool) -> Sample | None:
        """Load a sample, or note the charts that its missing file costs. A file that the caller named must be right."""
        try:
            return load()
        except InputError as problem:
            if is_given:
                raise
            self.notes.append(f"This page lacks {charts}. {' '.join(str(problem).splitlines())}")
            log.warning("%s", self.notes[-1])
            return None


def _samples(
    run: Run, model: FinalModel | None, data: StrPath | None, test_data: StrPath | None
) -> tuple[Sample | None, Sample | None, list[str]]:
    omissions, test = Omissions(), None
    with Workers() as workers:
        development = omissions.attempt(
            partial(development_sample, run, model, workers, data),
            "the sizes of effects, the factor charts, "
            + ("" if run.has("cv") else "the spread of prediction changes, ")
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
    """Return everything that the templates show."""
    run.confirm_stages(run.stages)
    words, record = wording.Words.of(run.spec), read_record(run)
    model = read_model(run.file(MODEL)) if run.has("refit") else None
    parent = None if run.has("cv") else read_model(run.file(PARENT_MODEL))
    development, test, omitted = _samples(run, model, data, test_data)
    ranked = [Ranked.of(sample) for sample in (development, test) if sample]
    terms = term_fits([fold.model for fold in read_fold_models(run)] if run.has("cv") else [], model, parent)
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


def render(contents: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("enetcli.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    formats = (wording.number, wording.signed, wording.percent, wording.counted, wording.loss_name)
    environment.filters |= {function.__name__: function for function in formats}
    return environment.get_template("page.html").render(
        contents, metric_names=wording.METRIC_HEADINGS, version=enetcli.__version__
    )
