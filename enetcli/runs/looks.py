"""What a ledger records of each use of outcomes, and which of those touch a given assessment."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from enetcli.arrays import Floats
from enetcli.rows.load import Dataset
from enetcli.rows.shard import Shard
from enetcli.runs.artifacts import MODEL, PARENT_MODEL
from enetcli.runs.final_model import FinalModel
from enetcli.runs.formats import LEDGER_FORMAT
from enetcli.runs.looks_1 import settings_hash, shared_by_name
from enetcli.runs.records import Look, LookKind, OtherLook
from enetcli.runs.run import Run, now, sha256_of
from enetcli.runs.sketch import RowName, shared_outcomes, sketch_outcomes

SAME_PREDICTIONS = 1e-6
DEEDS = {"tuning": "was tuned on", "training": "was fitted to copies of", "assessment": "was assessed on"}


def _look(kind: LookKind, run: Run, dataset: Dataset, pair: tuple[float, float]) -> Look:
    data = dataset.spec.data
    kinds: list[RowName] = ["place", "outcome", "id"] if data.id else ["place", "outcome"]
    if kind == "assessment" or not data.id:
        kinds.append("content")
    look = {
        "format": LEDGER_FORMAT,
        "kind": kind,
        "time": now(),
        "run": str(run.path.resolve()),
        "target": data.target.casefold(),
        "alpha": pair[0],
        "lambda": pair[1],
        "id": [name.casefold() for name in data.id],
    }
    return cast(Look, {**look, **sketch_outcomes(dataset, kinds)})


def tuning_look(run: Run, development: Dataset, pair: tuple[float, float]) -> Look:
    return _look("tuning", run, development, pair)


@np.errstate(all="ignore")
def _prediction_sums(shard: Shard, model: FinalModel) -> Floats:
    used = shard.weight > 0
    rate, y = model.rate(model.respelt(shard.predictors), shard.offset)[used], shard.y[used]
    sums: Floats = np.array([np.abs(rate), np.sqrt(np.abs(rate)), np.abs(rate * y), np.abs(rate - y)])
    return np.asarray((sums * shard.weight[used]).sum(axis=1))


def origin_of(run: Run) -> str:
    """Return the hash of the tuned model that a run has, or that it is a scheduled refit of."""
    if run.has("cv"):
        return sha256_of(run.file(MODEL))
    return run.data_record["parent"].get("origin") or sha256_of(run.file(PARENT_MODEL))


def assessment_look(run: Run, test: Dataset, model: FinalModel) -> Look:
    sums = np.sum(test.workers.map(_prediction_sums, [(shard, model) for shard in test.shards]), axis=0)
    look = _look("assessment", run, test, (model.alpha, model.lambda_))
    look["predictions"], look["origin"] = np.nan_to_num(sums).tolist(), origin_of(run)
    look["tuning"] = settings_hash(test, model)
    return look


def predicts_as(look: Look, predictions: list[float]) -> bool:
    own = look.get("predictions", [])
    return len(own) == len(predictions) > 0 and bool(np.allclose(own, predictions, rtol=SAME_PREDICTIONS, atol=0))


def _is_same_model(look: Look, other: Look) -> bool:
    if "tuning" in (look.get("kind"), other.get("kind")):
        return False
    if 1 in (look["format"], other["format"]):
        return look["tuning"] == other["tuning"]
    return look["origin"] == other["origin"] or predicts_as(look, other["predictions"])


def mention(look: Look, shared: float) -> OtherLook:
    return {
        "kind": look.get("kind", "assessment"),
        "run": look["run"],
        "time": look["time"],
        "alpha": look["alpha"],
        "lambda": look["lambda"],
        "shared": shared,
    }


def other_looks(look: Look, entries: Sequence[Look]) -> list[OtherLook]:
    """Return the entries that saw some of an assessment's outcomes: each tuning, and each other model's first look."""
    found: list[tuple[Look, float]] = []
    # A scheduled refit is known by its origin, and a copy of that under other names by its predictions.
    own = [look, *(entry for entry in entries if _is_same_model(look, entry))]
    for entry in entries:
        if not any(_is_same_model(entry, known) for known in (*own, *(known for known, _ in found))):
            by_name = 1 in (look["format"], entry["format"])
            if shared := shared_by_name(look, entry) if by_name else shared_outcomes(look, entry):
                found.append((entry, shared))
    return [mention(entry, shared) for entry, shared in found]


def describe_look(look: OtherLook) -> str:
    deed = DEEDS[look.get("kind", "assessment")]
    return (
        f"{look['time']}: {look['run']} {deed} {look['shared']:.0%} of these rows "
        f"(alpha {look['alpha']:g}, lambda {look['lambda']:.4g})."
    )
