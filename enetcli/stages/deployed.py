"""What `predict`, `export` and `report` share: opening the models that are to be used, and guarding the output path."""

from pathlib import Path

from enetcli.errors import InputError
from enetcli.model.model import Model, load_model
from enetcli.rundir.acceptance import ACCEPTANCE, refuse_failed
from enetcli.rundir.run import MANIFEST, MODEL, SPEC, STAGES, Run


def _model_file(path: str | Path) -> Path:
    if not Path(path).is_dir():
        return Path(path)
    run = Run.open(path)
    run.require("refit")
    run.confirm(MODEL)
    return run.path / MODEL


def open_model(path: str | Path, for_use: bool = False) -> Model:
    """From a run directory, or a lone model.json. One that failed a gate may be looked at, but is not `for_use`."""
    model = load_model(file := _model_file(path))
    if for_use:
        refuse_failed(file, path)
    return model


def open_models(path: str | Path, times: str | Path | None) -> list[Model]:
    """For use: one model, or two whose means are to be multiplied."""
    return [open_model(own, for_use=True) for own in (path, times) if own is not None]


def _is_record(file: Path) -> bool:
    """Whether a file belongs to a run, or is a test ledger."""
    in_stage = file.parent.name in STAGES and (file.parent / MANIFEST).exists()
    return in_stage or (file.name in (SPEC, ACCEPTANCE) and bool(Run(file.parent).stages)) or file.suffix == ".jsonl"


def refuse_output(out: Path, *inputs: str | Path | None) -> None:
    """An output may replace an earlier output, but never an input, a run's data or a part of any run."""
    real = out.resolve()
    if real.is_dir():
        raise InputError(f"--out is {out}, which is a folder.\nGive a file's name.")
    if _is_record(real):
        raise InputError(f"--out is {out}, which would change a run's record.\nGive another place.")
    for given in filter(None, inputs):
        run = Run(Path(given).resolve())
        read = [Path(item["path"]) for item in run.inputs.values() if "path" in item] if run.stages else [run.path]
        for own in read:
            if real == own.resolve() or (own.resolve() in real.parents and not Run(own).stages):
                raise InputError(f"--out is {out}, which would change the input {own}.\nGive another place.")
