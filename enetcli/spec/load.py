"""A spec file to a valid Spec, or to one error that lists all its faults."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from enetcli.errors import InputError
from enetcli.spec.document import MAX_BYTES, read_document
from enetcli.spec.messages import explain, key_of, meant_key
from enetcli.spec.rules import find_faults
from enetcli.spec.schema import ReadOptions, Spec
from enetcli.spec.source import Fault, Key, Source, dotted

SHOWN_FAULTS = 50


def load_spec(path: str | Path) -> Spec:
    """Read and check a spec. Paths in it are taken from the spec's folder; the data is not opened."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            document = read_document(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot read the spec: {error.strerror}.\nGive the path of a YAML file.") from None
    folder = path.absolute().parent
    try:
        spec = _validate(document.content, folder)
    except ValidationError as error:
        raise _refusal(document.faults + _all_faults(error, document.content, folder), document.source) from None
    if faults := [*document.faults, *islice(find_faults(spec), SHOWN_FAULTS + 1)]:
        raise _refusal(faults, document.source)
    spec._source = document.source
    return spec


def read_options(read: Mapping[str, Any]) -> ReadOptions:
    """The keys of data.read, given outside a spec."""
    try:
        return ReadOptions(**read)
    except ValidationError as error:
        faults = map(explain, error.errors(include_url=False))
        raise InputError("\n".join(f"data.read.{fault.key[0]} {fault.text}" for fault in faults)) from None


def _validate(content: Any, folder: Path) -> Spec:
    return Spec.model_validate(content, context={"folder": folder}, by_name=False)


def _all_faults(error: ValidationError, content: Any, folder: Path) -> list[Fault]:
    """The faults in single values, and those across keys that stand whatever the bad values were meant to be."""
    errors = error.errors(include_url=False)
    shown = errors[: SHOWN_FAULTS + 1]
    meant = {meant_key(item) for item in shown} - {None}
    faults = [explain(item) for item in shown if item["type"] != "missing" or key_of(item) not in meant]
    if len(errors) > SHOWN_FAULTS or not isinstance(content, dict):
        return faults
    invalid = {_setting(key_of(item), content) for item in errors}
    doubtful = invalid | {_setting(key, content) for key in meant if key is not None}
    for fault in islice(find_faults(_validate(_remainder(content, invalid), folder)), SHOWN_FAULTS):
        if not any(key[:n] in doubtful for key in (fault.key, *fault.rests_on) for n in range(len(key) + 1)):
            faults.append(fault)
    return faults


def _setting(key: Key, content: dict[str, Any]) -> Key:
    """The key of a section or of a recipe entry under which a value lies."""
    return key[: 3 if key[0] == "recipe" and isinstance(content.get("recipe"), list | dict) else 2]


def _remainder(content: dict[str, Any], invalid: set[Key]) -> dict[str, Any]:
    """The spec without its invalid settings, and with stand-ins for those that are required."""

    def kept(section: Any, *at: str | int) -> dict[str, Any]:
        items = section.items() if isinstance(section, dict) else ()
        return {name: value for name, value in items if (*at, name) not in invalid}

    rest = {name: kept(section, name) for name, section in kept(content).items() if section is not None}
    recipe = content.get("recipe")
    items = [
        kept(item, "recipe", i) for i, item in enumerate(recipe if isinstance(recipe, list) and recipe else [recipe])
    ]
    return rest | {
        "data": {"path": "(path)", "target": "(target)"} | rest.get("data", {}),
        "model": {"family": "gaussian"} | rest.get("model", {}),
        "recipe": [item if "interact" in item else {"columns": f"(entry {i})"} | item for i, item in enumerate(items)],
    }


def _refusal(faults: list[Fault], source: Source) -> InputError:
    ordered = sorted(faults, key=lambda fault: source.line(fault.key) or 0)
    lines = [f"{source.where(fault.key)}: {dotted(fault.key)} {fault.text}" for fault in ordered[:SHOWN_FAULTS]]
    if len(faults) > SHOWN_FAULTS:
        lines.append(f"{source.name}: there are more faults than these {SHOWN_FAULTS}.")
    return InputError("\n".join(lines))
