"""Gates that a model missed, and the recorded reason for using it all the same."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from enetcli.errors import RefusedError
from enetcli.rundir.run import sha256_of

ACCEPTANCE = "acceptance.json"
FAILED_GATES = "failed_gates"
"""The key under which model.json carries its misses, so that they go wherever it is copied."""


def missed(gates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [gate for gate in gates if not gate["passed"]]


def describe_gate(gate: dict[str, Any]) -> str:
    limits = [f"{key.replace('_', ' ')} {gate[key]:g}" for key in ("at_least", "at_most") if gate[key] is not None]
    value = "not defined" if gate["value"] is None else f"{gate['value']:.6g}"
    return f"{gate['name']} is {value}, and must be {' and '.join(limits)}"


def failed_gates(model: Path) -> list[dict[str, Any]]:
    gates: list[dict[str, Any]] = json.loads(model.read_bytes()).get(FAILED_GATES, [])
    return gates


def find_acceptance(model: Path) -> dict[str, Any] | None:
    """In the model's run, or beside a lone copy of it. It counts only for the very file that was accepted."""
    for folder in model.resolve().parents[:2]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            acceptance: dict[str, Any] = json.loads((folder / ACCEPTANCE).read_bytes())
            if acceptance["model_sha256"] == sha256_of(model) and acceptance["reason"]:
                return acceptance
    return None


def refuse_failed(model: Path, given: str | Path) -> None:
    if (gates := failed_gates(model)) and find_acceptance(model) is None:
        copy = "" if Path(given).is_dir() else f" Then copy the run's {ACCEPTANCE} beside this file."
        raise RefusedError(
            f"{given} failed its refit gates: {'; '.join(map(describe_gate, gates))}.\n"
            f"To use it anyway, record why with `enetcli promote RUN LINK --accept REASON`.{copy}"
        )
