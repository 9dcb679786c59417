"""What the `test` stage holds, apart from the ledger's verdict. Nothing is fitted."""

import math
from typing import cast

import pyarrow as pa

from enetcli.errors import InputError
from enetcli.fitting.bootstrap import LEVEL, SEED, draw_count, percentile_intervals
from enetcli.fitting.intervals import uncertainty
from enetcli.fitting.metrics import Assessor, ScoredRows
from enetcli.rows.facts import CapFacts
from enetcli.rows.load import Dataset
from enetcli.rows.shard import Shard
from enetcli.rows.tables import joined_tables, model_predictions, row_table
from enetcli.runs.artifacts import REFIT_DIAGNOSTICS
from enetcli.runs.final_model import FinalModel
from enetcli.runs.format_1 import losses_in
from enetcli.runs.formats import RUN_FORMAT
from enetcli.runs.gates import judge
from enetcli.runs.records import AssessmentRecord, Bootstrap
from enetcli.runs.run import Run


def _score(shard: Shard, model: FinalModel, format: int) -> tuple[pa.Table, ScoredRows]:
    eta = model.eta(model.respelt(shard.predictors) if format > 1 else shard.predictors, shard.offset)
    columns = model_predictions(model, eta, shard.exposure, shard.exposure is not None)
    return row_table(shard.row_numbers, shard.ids, columns), ScoredRows.of(shard, eta, shard.unit)


def assess_test_rows(
    run: Run, dataset: Dataset, model: FinalModel, format: int = RUN_FORMAT
) -> tuple[AssessmentRecord, pa.Table]:
    """Return the metrics with their gates, and the predictions, as a stage of this format has them."""
    spec, facts = dataset.spec, dict(dataset.facts)
    if not dataset.rows.weighted_count:
        raise InputError(f"{spec.where('test')}: no test row has any weight, so there is nothing to assess.")
    tables, parts = zip(*dataset.workers.map(_score, [(shard, model, format) for shard in dataset.shards]), strict=True)
    rows = ScoredRows.joined(list(parts))
    assessor = Assessor(model, model.null_intercept, rows, losses_in(format).values())
    figures: dict[str, float | None] = {"rows": len(rows.y), "weight": float(rows.weight.sum())}
    for name, value in assessor.figures(assessor.rows.weight).items():
        figures[name] = float(value) if math.isfinite(value) else None
    if format == 1:
        spread = {"intervals": percentile_intervals(dataset.workers, assessor.rows, assessor.figures)}
    else:
        tails = run.read(REFIT_DIAGNOSTICS).get("tails", {}) if run.holds(REFIT_DIAGNOSTICS) else {}
        spread = vars(uncertainty(dataset.workers, assessor, tails))
    draws = draw_count(len(rows.y))
    record = {
        **figures,
        **spread,
        "bootstrap": Bootstrap(level=LEVEL, draws=draws, seed=SEED, resampled=spec.data.group or "row"),
        **{name: facts[name] for name in ("zero_weight_rows", *CapFacts.__annotations__) if name in facts},
        "gates": judge(spec.gates.test, figures),
    }
    return cast(AssessmentRecord, record), joined_tables(tables)
