"""Limits on figures."""

from collections.abc import Mapping
from typing import Any

from enetcli.spec.schema import Limit


def judge(limits: Mapping[str, Limit], figures: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Both ends pass. A figure that is not defined fails."""
    gates = []
    for name, limit in limits.items():
        value, low, high = figures[name], limit.at_least, limit.at_most
        passed = value is not None and (low is None or value >= low) and (high is None or value <= high)
        gates.append({"name": name, "value": value, "at_least": low, "at_most": high, "passed": passed})
    return gates
