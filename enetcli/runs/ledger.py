"""The ledger of looks at test rows: one line of JSON for each, only ever appended."""

import hashlib
import json
import os
from pathlib import Path

from filelock import lock_descriptor

from enetcli.atomic import flush
from enetcli.errors import InputError
from enetcli.rows.load import Dataset
from enetcli.runs.formats import LEDGER_FORMAT, refuse_newer
from enetcli.runs.records import EarlierLook, LedgerVerdict, Look, checked
from enetcli.runs.run import Run, now
from enetcli.runs.sketch import RowName, distinct_share, overlap, sketch
from enetcli.terms.model import Model

DEFAULT_NAME = "test-looks.jsonl"
ENTRY_START = b'{"format"'
LARGELY = 0.5
"""From this share of shared rows, two test sets count as the same."""
AGREEMENT = 0.98
"""Rows at the same places of two files are the same rows only if this share of their targets agree."""
TELLING = 0.9
"""Contents identify rows only if this share of them are distinct."""


def describe_look(run: Run, dataset: Dataset, model: Model) -> Look:
    """Return a look at these rows. Its `tuning` hashes every choice made, so a scheduled refit keeps its parent's."""
    spec = run.spec
    unused = {"path", "read", "ignore", "id", "group"}
    # Ledgers hold these hashes for good, so a setting is left out at the value that it had by default in format 1.
    model_keys = spec.model.model_dump(
        mode="json", exclude={"tolerance", "standardize", "balance"}, exclude_defaults=True
    )
    for key, first_default in (("standardize", True), ("balance", False)):
        if (value := getattr(spec.model, key)) != first_default:
            model_keys[key] = value
    if held := [item.interact for item in spec.monotone_interactions(dataset.schema.predictors) if item.keep_monotone]:
        model_keys["keep_monotone"] = held
    choices = [
        spec.data.model_dump(mode="json", exclude=unused, exclude_defaults=True),
        [
            item.model_dump(mode="json", exclude={"columns", "keep_monotone"}, exclude_defaults=True)
            for item in spec.recipe
        ],
        [sorted(columns) for columns in dataset.schema.predictors],
        model_keys,
        f"{model.alpha:.6g} {model.lambda_:.6g}",
    ]
    kinds: list[RowName] = ["place", "content", "id"] if spec.data.id else ["place", "content"]
    return {
        "format": LEDGER_FORMAT,
        "time": now(),
        "run": str(run.path.resolve()),
        "target": spec.data.target.casefold(),
        "alpha": model.alpha,
        "lambda": model.lambda_,
        "tuning": hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest(),
        "id": [name.casefold() for name in spec.data.id],
        "rows": {kind: sketch(dataset, kind) for kind in kinds},
    }


def _shared(look: Look, earlier: Look) -> float:
    """Return the share of this look's rows that the earlier one saw."""
    ours, theirs = look["rows"], earlier["rows"]
    if look["id"] and look["id"] == earlier["id"]:
        by_identity = overlap(ours["id"], theirs["id"])[1]
    else:
        places, agreeing = overlap(ours["place"], theirs["place"])
        by_identity = agreeing if agreeing >= AGREEMENT * places else 0.0
    if distinct_share(ours["content"]) < TELLING:
        return by_identity
    return max(by_identity, overlap(ours["content"], theirs["content"])[1])


def earlier_looks(look: Look, entries: list[Look]) -> list[EarlierLook]:
    """Return the first look by each differently tuned model of this target at largely these rows."""
    by_tuning: dict[str, EarlierLook] = {}
    for entry in entries:
        is_rival = entry["target"] == look["target"] and entry["tuning"] != look["tuning"]
        if is_rival and entry["tuning"] not in by_tuning and (shared := _shared(look, entry)) >= LARGELY:
            by_tuning[entry["tuning"]] = {
                "run": entry["run"],
                "time": entry["time"],
                "alpha": entry["alpha"],
                "lambda": entry["lambda"],
                "shared": shared,
            }
    return list(by_tuning.values())


def parse_entries(content: bytes, path: Path) -> list[Look]:
    """Return a ledger's looks. A last line with no end was cut off before its look took place, and does not count."""
    entries = []
    for number, line in enumerate(content.split(b"\n")[:-1], 1):
        try:
            stored = json.loads(line)
            refuse_newer(stored["format"], path, LEDGER_FORMAT)
            entries.append(checked(Look, stored))
        except (ValueError, LookupError, TypeError) as problem:
            raise InputError(
                f"{path}:{number} is not a ledger entry ({problem}).\nRestore the ledger from a copy."
            ) from None
    return entries


def _meaning(path: Path, since: str, earlier: list[EarlierLook], is_new: bool) -> str:
    if earlier:
        return (
            f"These test rows were already used to assess differently tuned models of this target ({len(earlier)}). "
            "If that guided any choice, these figures are optimistic: only fresh rows give an unbiased estimate."
        )
    reach = (
        "It began with this assessment, so it knows of nothing before." if is_new else "It knows of no other ledger."
    )
    return f"No other model of this target was assessed on these rows, says {path}, kept since {since}. {reach}"


def record_look(run: Run, look: Look) -> LedgerVerdict:
    """Enter a look, unless the same one is there, and return what the ledger knew before it."""
    path = (run.spec.test and run.spec.test.ledger) or run.path.resolve().parent / DEFAULT_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        lock_descriptor(file.fileno())
        file.seek(0)
        content = file.read()
        entries, whole_lines = parse_entries(content, path), content.rfind(b"\n") + 1
        if not ENTRY_START.startswith(content[whole_lines:][: len(ENTRY_START)]):
            raise InputError(f"{path} is not a ledger.\nGive test.ledger a new file, or one that enetcli wrote.")
        seen = [(entry["target"], entry["tuning"], entry["rows"]) for entry in entries]
        if (look["target"], look["tuning"], look["rows"]) not in seen:
            if whole_lines < len(content):
                file.truncate(whole_lines)
            file.write(json.dumps(look).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
            flush(path.parent)
    since, earlier = (entries or [look])[0]["time"], earlier_looks(look, entries)
    meaning = _meaning(path, since, earlier, is_new=not entries)
    return LedgerVerdict(path=str(path), since=since, entries=len(entries), earlier_looks=earlier, meaning=meaning)
