"""What `predict`, `export` and `report` share: opening the models that are to be used, and guarding the output path."""

from pathlib import Path

from enetcli.errors import InputError
from enetcli.model.model import Model, load_model
from enetcli.rundir.run import MODEL, STAGES, Run


def open_model(path: str | Path) -> Model:
    """From a run directory, or a lone model.json."""
    if not Path(path).is_dir():
        return load_model(Path(path))
    run = Run.open(path)
    run.require("refit")
    run.confirm(MODEL)
    return load_model(run.path / MODEL)


def open_models(path: str | Path, times: str | Path | None) -> list[Model]:
    """One model, or two whose means are to be multiplied."""
    return [open_model(own) for own in (path, times) if own is not None]


def refuse_output(out: Path, *inputs: str | Path | None) -> None:
    """An output may replace an earlier output, but never an input or a part of a run."""
    real = out.resolve()
    if real.is_dir():
        raise InputError(f"--out is {out}, which is a folder.\nGive a file's name.")
    for given in filter(None, inputs):
        own = Path(given).resolve()
        is_in_stage = real.parent.name in STAGES and real.parent.parent == own
        if real == own or is_in_stage or (own in real.parents and not Run(own).stages):
            raise InputError(f"--out is {out}, which would change the input {given}.\nGive another place.")
