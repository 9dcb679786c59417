"""Reading a run directory."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enetcli.errors import InputError
from enetcli.formats import refuse_newer
from enetcli.spec import Spec, load_spec

if TYPE_CHECKING:
    import pyarrow as pa

STAGES = ("cv", "refit", "test")
COMMANDS = {"cv": "enetcli cv SPEC --out", "refit": "enetcli refit", "test": "enetcli evaluate-test"}
MANIFEST, SPEC, MODEL = "manifest.json", "spec.yaml", "refit/model.json"
PROFILE, DRIFT = "refit/profile.parquet", "refit/drift.json"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Run:
    path: Path

    @classmethod
    def find(cls, path: str | Path) -> "Run":
        """A link is followed once, so that a command stays with one run even if the link is moved meanwhile."""
        run = cls(Path(path).resolve() if Path(path).is_symlink() else Path(path))
        if not run.stages:
            raise InputError(
                f"{path} is not a run directory: it holds no finished stage.\nRun `{COMMANDS['cv']} {path}` first."
            )
        for stage in run.stages:
            with suppress(OSError, ValueError, LookupError, TypeError):
                refuse_newer(json.loads((run.path / stage / MANIFEST).read_bytes())["format"], run.path)
        return run

    @classmethod
    def open(cls, path: str | Path) -> "Run":
        """Like `find`, but a damaged manifest is refused too."""
        run = cls.find(path)
        for stage in run.stages:
            run.manifest(stage)
        return run

    @property
    def stages(self) -> list[str]:
        return [stage for stage in STAGES if (self.path / stage).is_dir()]

    def has(self, stage: str) -> bool:
        return stage in self.stages

    def require(self, stage: str) -> None:
        if not self.has(stage):
            raise InputError(f"{self.path} has no {stage} stage yet.\nRun `{COMMANDS[stage]} {self.path}` first.")

    def damaged(self, name: str, problem: object) -> InputError:
        return InputError(
            f"{self.path / name} is damaged: {problem}.\n"
            "Restore it from a copy; `enetcli verify-run` lists what differs."
        )

    def json(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except (OSError, ValueError) as problem:
            raise self.damaged(name, problem) from None

    def table(self, name: str, columns: list[str] | None = None) -> "pa.Table":
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            return pq.ParquetFile(self.path / name).read(columns)
        except (OSError, pa.ArrowException) as problem:
            raise self.damaged(name, problem) from None

    def pieces(self, name: str) -> Iterator["pa.Table"]:
        """A table with a line for each row of the data, one row group at a time."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            file = pq.ParquetFile(self.path / name)
            yield from map(file.read_row_group, range(file.num_row_groups))
        except (OSError, pa.ArrowException) as problem:
            raise self.damaged(name, problem) from None

    def manifest(self, stage: str) -> dict[str, Any]:
        manifest = self.json(name := f"{stage}/{MANIFEST}")
        if not (isinstance(manifest, dict) and isinstance(manifest.get("format"), int)):
            raise self.damaged(name, "it has no format version")
        return manifest

    def records(self, name: str) -> bool:
        """Whether a manifest lists this file of a stage."""
        return name in self.manifest(name.partition("/")[0]).get("files", {})

    def confirm(self, *names: str) -> None:
        """Refuse to build on files that are not as their manifests recorded them."""
        recorded = {
            name: digest for stage in self.stages for name, digest in self.manifest(stage).get("files", {}).items()
        }
        for name in names:
            if not (self.path / name).is_file() or sha256_of(self.path / name) != recorded.get(name):
                raise self.damaged(name, "it is not the file that its manifest records")

    @property
    def hash(self) -> str:
        """That of the last manifest, which holds the hash of every file and of the manifest before it."""
        return self.stage_hash(self.stages[-1])

    def stage_hash(self, stage: str) -> str:
        return sha256_of(self.path / stage / MANIFEST)

    @cached_property
    def spec(self) -> Spec:
        return load_spec(self.path / SPEC)

    def first(self, name: str) -> str:
        """The full name of a file of the first stage: cv, or refit in a scheduled run."""
        return f"{self.stages[0]}/{name}"

    @property
    def record_name(self) -> str:
        return self.first("data.json")

    @cached_property
    def pair(self) -> tuple[float, float]:
        """The alpha and lambda that were selected, here or in the run's first ancestor."""
        source = self.json("cv/selection.json") if self.has("cv") else self.record["parent"]
        return source["alpha"], source["lambda"]

    @cached_property
    def record(self) -> dict[str, Any]:
        """What the first stage noted of the data: counts, fingerprints, predictors and how columns are read."""
        record: dict[str, Any] = self.json(self.record_name)
        return record

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """The files that the first stage read, each with its path and SHA-256."""
        inputs: dict[str, Any] = self.manifest(self.stages[0])["inputs"]
        return inputs
