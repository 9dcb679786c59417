"""`check`: validate a spec and its data, and say what `cv` would fit. Nothing is fitted, and no kernel is loaded."""

from collections import Counter

from enetcli.api_types import DataLike, Result
from enetcli.fitting.layout import make_layout
from enetcli.fitting.learn import Outline, outline
from enetcli.fitting.memory import checked_memory
from enetcli.rows.customers import repeated_customers
from enetcli.rows.facts import counts_of
from enetcli.rows.folds import Folding, assign_folds
from enetcli.rows.load import load_development
from enetcli.rows.planning import make_search
from enetcli.rows.split import Splitter
from enetcli.runs.attention import announced, job_findings
from enetcli.runs.diagnostics import empty_terms
from enetcli.runs.inputs import open_job
from enetcli.spec import SpecLike
from enetcli.workers import Workers


def _folds(folding: Folding) -> list[Result]:
    totals, validated = folding.totals, set(folding.validated)
    return [
        {
            "repeat": folding.repeat,
            "fold": label,
            "rows": int(totals.rows[k]),
            "weight": float(totals.weight[k]),
            "validated": k in validated,
        }
        for k, label in enumerate(folding.labels)
    ]


def _terms(outlined: Outline) -> list[Result]:
    """Return the terms as all the development rows encode them, in the recipe's order."""
    plan = outlined.plan
    encodes = {name: group.encoder.name for group in plan.groups for name in group.columns}
    widths = Counter(plan.linear_names)
    for term in outlined.terms[-1]:
        widths[term.name] += term.width
        if term.encodings[0].is_flag:
            encodes[term.name] += " + special codes" if term.encodings[0].special else " + missing flag"
    for name in plan.controls:
        encodes[name] += ", as a control"
    return [
        {"term": name, "encode": encodes.get(name, "interaction"), "columns": widths[name]}
        for name in dict.fromkeys([*plan.predictor_names, *widths])
    ]


def check(spec: SpecLike, jobs: int | None = None, data: DataLike = None) -> Result:
    """Raise what `cv` would raise before it fits; or else return the rows, folds, terms and memory of the job."""
    declared, inputs = open_job(spec, data)
    candidates = make_search(declared).candidates
    with Workers(jobs) as workers:
        dataset = load_development(workers, Splitter(declared), inputs.data, test_source=inputs.test, is_new=True)
        foldings = assign_folds(dataset)
        outlines = [outline(dataset.rows, dataset.plan, folding.sets) for folding in foldings]
        memory = max(checked_memory(each, make_layout(each), candidates).total for each in outlines)
        repeated, empty = repeated_customers(dataset, foldings[0], inputs.data), empty_terms(outlines[0].recipes())
    terms = _terms(outlines[0])
    return {
        "family": declared.model.family,
        "target": declared.data.target,
        "data": counts_of(dataset.facts),
        "folds": [fold for folding in foldings for fold in _folds(folding)],
        "terms": terms,
        "searched_interactions": dataset.plan.interaction_search.most if dataset.plan.interaction_search else 0,
        "columns": sum(term["columns"] for term in terms),
        "candidates": sum(len(lambdas) for _, lambdas in candidates),
        "memory_bytes": memory,
        "attention": announced(job_findings(declared, dataset.facts, dataset.schema.predictors, empty, repeated)),
    }
