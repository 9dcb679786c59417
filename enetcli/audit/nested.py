"""The part of the level `design` for `tuning.nested`: the estimate follows from the stored inner and outer losses."""

import numpy as np

from enetcli.audit.findings import Findings
from enetcli.audit.subject import DERIVED, Subject
from enetcli.fitting.grid import Grid
from enetcli.fitting.nested import inner_folds
from enetcli.rows.folds import Folding
from enetcli.rows.planning import make_search
from enetcli.runs.artifacts import FOLD_LOSSES, NESTED, NESTED_SUMMARY, SUMMARY
from enetcli.runs.nested_stage import inner_table, nested_record


def check_nested(findings: Findings, subject: Subject, foldings: list[Folding]) -> None:
    run = subject.run
    if not run.spec.tuning.nested:
        if run.holds(NESTED):
            findings.fail(NESTED, "the spec does not ask for it")
        return
    inner, before = run.table(NESTED_SUMMARY), len(findings.differences)
    grid = Grid([(row["alpha"], [row["lambda"]]) for row in run.table(SUMMARY).to_pylist()])
    blank = np.zeros(len(grid.alphas)), np.zeros(len(grid.alphas))
    expected = inner_table(foldings, grid, [dict.fromkeys(inner_folds(folding.sets), blank) for folding in foldings])
    findings.table(NESTED_SUMMARY, inner, expected.drop_columns(["mean", "se"]), 0.0)
    if len(findings.differences) == before:
        fresh = nested_record(foldings, inner, run.table(FOLD_LOSSES), make_search(run.spec))
        findings.values(NESTED, run.read(NESTED), fresh, DERIVED)
