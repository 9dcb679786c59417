"""A spec in the making, and its commented YAML."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import yaml

SECTIONS = ("data", "test", "folds", "recipe", "model", "tuning", "gates")
PLAIN = re.compile(r"[A-Za-z_./][A-Za-z0-9_./-]*")
LINE_WIDTH = 110
COMMENT_COLUMN = 36
HEADING = "# Drafted by `enetcli init`. The comments give its reasons: read them before you trust the model."


def _flow(value: Any) -> str:
    """Return YAML on one line. Text is quoted wherever any YAML reader could take it for something else."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, float):  # YAML 1.1 takes 1e-05 for text
        return np.format_float_positional(value, trim="-")
    if not isinstance(value, str):
        return str(value).lower()
    resolved = yaml.resolver.Resolver().resolve(yaml.ScalarNode, value, (True, False))
    if PLAIN.fullmatch(value) and resolved.endswith(":str"):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=float("inf")).rstrip("\n")


def _commented(line: str, reason: str) -> str:
    """Return a line with its reason as a comment. A line break in a column's name must not end that comment."""
    reason = "".join(character if character.isprintable() else " " for character in reason)
    beside = f"{line:{COMMENT_COLUMN - 2}}  # {reason}" if reason else line
    if len(beside) <= LINE_WIDTH:
        return beside
    margin = line[: len(line) - len(line.lstrip())] + "# "
    return "\n".join([*textwrap.wrap(reason, LINE_WIDTH, initial_indent=margin, subsequent_indent=margin), line])


@dataclass
class Draft:
    settings: dict[tuple[str, str], tuple[Any, str]] = field(default_factory=dict)
    """Each (section, key) with its value and the reason for it."""
    filters: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    recipe: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Sentences about choices that a person should check."""
    refit_gates: dict[str, dict[str, float]] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    """Columns that are not to be predictors, each with the reason."""

    def set(self, section: str, key: str, value: Any, reason: str = "") -> None:
        self.settings[section, key] = value, reason

    def get(self, section: str, key: str) -> Any:
        return self.settings.get((section, key), (None,))[0]

    def text(self) -> str:
        lines: dict[str, list[str]] = {section: [] for section in SECTIONS}
        for (section, key), (value, reason) in self.settings.items():
            lines[section].append(_commented(f"  {key}: {_flow(value)}", reason))
        for key, items in (("filter", self.filters), ("ignore", list(self.set_aside.items()))):
            if items:
                lines["data"] += [f"  {key}:", *(_commented(f"    - {_flow(item)}", reason) for item, reason in items)]
        lines["recipe"] = [_commented("  ", doubt).rstrip() for doubt in self.doubts]
        lines["recipe"] += [_commented(f"  - {_flow(entry)}", reason) for entry, reason in self.recipe]
        lines["gates"] = [
            _commented("  refit:", "what `refit --new-data` may change, against its parent, before a person must look"),
            *(f"    {name}: {_flow(limit)}" for name, limit in self.refit_gates.items()),
        ]
        sections = ["\n".join([f"{section}:", *body]) for section, body in lines.items() if body]
        return HEADING + "\n" + "\n\n".join(sections) + "\n"
