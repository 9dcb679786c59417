"""The ledger of looks at test rows: one line of JSON for each, only ever appended."""

import fcntl
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from enetcli.atomic import flush
from enetcli.dataset.load import Dataset
from enetcli.errors import InputError
from enetcli.formats import FORMAT, refuse_newer
from enetcli.model.model import Model
from enetcli.monitor.sketch import distinct_share, overlap, sketch
from enetcli.rundir.run import Run, now

DEFAULT_NAME = "test-looks.jsonl"
LARGELY = 0.5
"""From this share of shared rows, two test sets count as the same."""
AGREEMENT = 0.98
"""Rows at the same places of two files are the same rows only if this share of their targets agree."""
TELLING = 0.9
"""Contents identify rows only if this share of them are distinct."""
KEYS = {"format", "time", "run", "target", "alpha", "lambda", "tuning", "id", "rows"}
Look = dict[str, Any]


def describe_look(run: Run, dataset: Dataset, model: Model) -> Look:
    """`tuning` hashes every choice that shapes the model. A scheduled refit makes none, so it keeps its parent's."""
    spec = run.spec
    unused = {"path", "read", "ignore", "id", "group"}
    choices = [
        spec.data.model_dump(mode="json", exclude=unused, exclude_defaults=True),
        [item.model_dump(mode="json", exclude={"columns"}, exclude_defaults=True) for item in spec.recipe],
        [sorted(columns) for columns in dataset.schema.matched],
        spec.model.model_dump(mode="json", exclude={"tolerance"}, exclude_defaults=True),
        f"{model.alpha:.6g} {model.strength:.6g}",
    ]
    kinds = ["place", "content"] + ["id"] * bool(spec.data.id)
    return {
        "format": FORMAT,
        "time": now(),
        "run": str(run.path.resolve()),
        "target": spec.data.target.casefold(),
        "alpha": model.alpha,
        "lambda": model.strength,
        "tuning": hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest(),
        "id": [name.casefold() for name in spec.data.id],
        "rows": {kind: sketch(dataset, kind) for kind in kinds},
    }


def _shared(look: Look, earlier: Look) -> float:
    """The share of this look's rows that the earlier one saw."""
    ours, theirs = look["rows"], earlier["rows"]
    if look["id"] and look["id"] == earlier["id"]:
        by_identity = overlap(ours["id"], theirs["id"])[1]
    else:
        places, agreeing = overlap(ours["place"], theirs["place"])
        by_identity = agreeing if agreeing >= AGREEMENT * places else 0.0
    is_telling = distinct_share(ours["content"]) >= TELLING
    return max(by_identity, overlap(ours["content"], theirs["content"])[1] * is_telling)


def earlier_looks(look: Look, entries: list[Look]) -> list[Look]:
    """The first look by each differently tuned model of this target at largely these rows."""
    found: dict[str, Look] = {}
    for entry in entries:
        is_rival = entry["target"] == look["target"] and entry["tuning"] != look["tuning"]
        if is_rival and (shared := _shared(look, entry)) >= LARGELY:
            named = {key: entry[key] for key in ("run", "time", "alpha", "lambda")}
            found.setdefault(entry["tuning"], named | {"shared": shared})
    return list(found.values())


def read_entries(path: Path) -> list[Look]:
    """A last line with no end was cut off before its look took place, and does not count."""
    entries = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1):
        try:
            entries.append(json.loads(line))
            refuse_newer(entries[-1]["format"], path)
            if absent := KEYS - entries[-1].keys():
                raise ValueError(f"it has no {min(absent)}")
        except (ValueError, LookupError, TypeError) as problem:
            raise InputError(
                f"{path}:{number} is not a ledger entry ({problem}).\nRestore the ledger from a copy."
            ) from None
    return entries


def _meaning(path: Path, since: str, earlier: list[Look], is_new: bool) -> str:
    if earlier:
        return (
            f"These test rows were already used to assess differently tuned models of this target ({len(earlier)}). "
            "If that guided any choice, these figures are optimistic: only fresh rows give an unbiased estimate."
        )
    reach = (
        "It began with this assessment, so it knows of nothing before." if is_new else "It knows of no other ledger."
    )
    return f"No other model of this target was assessed on these rows, says {path}, kept since {since}. {reach}"


def record_look(run: Run, look: Look) -> dict[str, Any]:
    """Enter a look, unless the same one is there, and give `untouched` and `ledger` for test/metrics.json."""
    path = (run.spec.test and run.spec.test.ledger) or run.path.resolve().parent / DEFAULT_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        entries, content = read_entries(path), path.read_bytes()
        if not b'{"format"'.startswith(content[content.rfind(b"\n") + 1 :][:9]):
            raise InputError(f"{path} is not a ledger.\nGive test.ledger a new file, or one that enetcli wrote.")
        if not any(all(entry[key] == look[key] for key in ("target", "tuning", "rows")) for entry in entries):
            if not content.endswith(b"\n"):
                file.truncate(content.rfind(b"\n") + 1)
            file.write(json.dumps(look).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
            flush(path.parent)
    since, earlier = (entries or [look])[0]["time"], earlier_looks(look, entries)
    ledger = {"path": str(path), "since": since, "entries": len(entries), "earlier_looks": earlier}
    return {"untouched": not earlier, "ledger": ledger | {"meaning": _meaning(path, since, earlier, not entries)}}
