"""`promote`: point a symbolic link at a run that is fit for use."""

import json
import os
from pathlib import Path
from typing import Any

from enetcli.atomic import replacing, repoint
from enetcli.audit.files import check_files
from enetcli.errors import InputError
from enetcli.notices import log
from enetcli.rundir.acceptance import ACCEPTANCE, describe_gate, failed_gates, find_acceptance, missed, refuse_failed
from enetcli.rundir.run import MODEL, Run, now, sha256_of
from enetcli.rundir.writing import writing


def _accept(run: Run, reason: str) -> None:
    """The first reason stands."""
    model = run.path / MODEL
    with writing(run.path):
        if find_acceptance(model) is None:
            record = {"reason": reason, "time": now(), "failed_gates": failed_gates(model)}
            with replacing(run.path / ACCEPTANCE) as draft:
                draft.write_text(json.dumps(record | {"model_sha256": sha256_of(model)}, indent=2) + "\n")


def promote(run: str | Path, link: str | Path, accept: str | None = None) -> dict[str, Any]:
    """`accept` is the reason for using a run that failed a refit gate. It is kept in the run."""
    opened, link = Run.open(run), Path(link)
    opened.require("refit")
    target, model = opened.path.resolve(), opened.path / MODEL
    if link.exists() and not link.is_symlink():
        raise InputError(f"{link} exists and is not a symbolic link, so it is left alone.\nGive the link another name.")
    if (folder := link.parent.resolve()).is_relative_to(target):
        raise InputError(f"{link} is inside the run, which must not change.\nPut the link beside it.")
    if accept is not None and not accept.strip():
        raise InputError("--accept has an empty reason.\nSay why the run may be used although it failed a gate.")
    for item in check_files(opened, None).differences:
        raise opened.damaged(item["where"], item["what"])
    if accept is not None and failed_gates(model):
        _accept(opened, accept)
    refuse_failed(model, run)
    for gate in missed(opened.json("test/metrics.json")["gates"]) if opened.has("test") else ():
        log.warning("It missed a test gate, which does not bar its use: %s.", describe_gate(gate))
    previous = os.path.realpath(link) if link.is_symlink() else None
    if not (was_done := previous == str(target)):
        repoint(link, Path(os.path.relpath(target, folder)))
    facts = {"run": str(opened.path), "hash": opened.hash, "already_done": was_done}
    return facts | {"link": str(link), "previous": previous, "acceptance": find_acceptance(model)}
