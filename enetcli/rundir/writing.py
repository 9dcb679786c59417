"""Writing a stage: under a lock, into a hidden draft, which one rename makes visible."""

import fcntl
import hashlib
import json
import platform
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import enetcli
from enetcli.atomic import flush
from enetcli.errors import BusyError, InputError
from enetcli.formats import FORMAT
from enetcli.rundir.run import MANIFEST, SPEC, Run, now, sha256_of
from enetcli.workers import Workers

LIBRARIES = ("numpy", "pyarrow", "llvmlite", "scipy", "duckdb", "distributed")
"""Their versions are recorded if the stage used them."""


def write_parquet(path: Path, tables: Iterable[pa.Table]) -> None:
    """Dictionaries only for text, and differences for integers, which for row numbers and ids are small and quick."""
    pieces = iter(tables)
    table = next(pieces)
    schema = table.schema
    texts = [field.name for field in schema if pa.types.is_string(field.type)]
    deltas = {field.name: "DELTA_BINARY_PACKED" for field in schema if pa.types.is_int64(field.type)}
    with pq.ParquetWriter(path, schema, use_dictionary=texts, column_encoding=deltas, write_statistics=False) as writer:
        while table is not None:
            try:
                writer.write_table(table if table.schema == schema else table.cast(schema))
            except pa.ArrowInvalid as problem:
                raise InputError(
                    f"An id column holds integers in its first rows and text in later ones: {problem}.\n"
                    "Declare it text, under data.read.types or with --type COLUMN=text."
                ) from None
            del table  # before the next piece is made, so that only one is held
            table = next(pieces, None)


def _write(path: Path, content: Any) -> str:
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    elif path.suffix == ".json":
        # Python's quick encoder cannot indent, so only short files are indented.
        text = json.dumps(content, allow_nan=False)
        path.write_text((json.dumps(content, indent=2) if len(text) < 50_000 else text) + "\n", encoding="utf-8")
    else:
        write_parquet(path, [content] if isinstance(content, pa.Table) else content)
    flush(path)
    return sha256_of(path)


@cache
def _source_hash() -> str:
    """Tells apart two installs from a repository that have one version number."""
    files = sorted(Path(enetcli.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]


def software() -> dict[str, str]:
    versions = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    # The last bits of exp, log and long sums depend on the vector instructions.
    vectors = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    system = " ".join([platform.system(), platform.machine(), *vectors])
    own = {"enetcli": enetcli.__version__, "source": _source_hash()}
    return {**own, "python": platform.python_version(), "platform": system, **versions}


class Writer:
    """The right to add stages to one run."""

    def __init__(self, run: Run, draft: Path) -> None:
        self.run, self._draft = run, draft

    def commit(
        self, stage: str, files: dict[str, Any], inputs: dict[str, Any], workers: Workers, spec: str | None = None
    ) -> None:
        """`files` are named within the stage. A run's first stage brings its `spec` too."""
        run, draft = self.run, self._draft
        contents = {f"{stage}/{name}": content for name, content in files.items()} | (
            {} if spec is None else {SPEC: spec}
        )
        (draft / stage).mkdir(parents=True)
        calls = [(draft / name, content) for name, content in contents.items()]
        # Beside a cluster, this process stays small by taking one table's pieces at a time.
        digests = [_write(*call) for call in calls] if workers.is_remote else workers.here(_write, calls)
        manifest = {
            "format": FORMAT,
            "stage": stage,
            "created": now(),
            "inputs": inputs,
            "files": dict(sorted(zip(contents, digests, strict=True))),
            "previous": run.hash if run.stages else None,
            "software": software(),
            "parallel": workers.describe(),
        }
        _write(draft / stage / MANIFEST, manifest)
        flush(draft / stage)
        flush(draft)
        if not run.path.exists():
            draft.rename(run.path.resolve())
            flush(draft.parent)
            return
        if spec is not None:
            (draft / SPEC).replace(run.path / SPEC)
        (draft / stage).rename(run.path / stage)
        flush(run.path)


def refuse_occupied(path: Path, spec: str) -> None:
    """A new run needs a new or empty folder. Its own spec may be there from an attempt that was killed."""
    for entry in path.iterdir() if path.is_dir() else [path] * path.exists():
        is_own_spec = entry.name == SPEC and entry != path and entry.read_bytes() == spec.encode()
        if entry == path or not (entry.name.startswith(".") or is_own_spec):
            raise InputError(
                f"{path} already holds other things, such as {entry.name}.\nGive --out a new or empty folder."
            )


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """Hold the run's lock. Until the run exists, lock and draft lie beside it, so that a failure leaves no run.

    The lock file is never deleted, which would let two processes each lock one of that name.
    """
    real = path.resolve()
    while True:
        home, prefix = (real, "") if (existed := real.is_dir()) else (real.parent, f".{real.name}")
        try:
            home.mkdir(parents=True, exist_ok=True)
            lock = (home / f"{prefix}.lock").open("a")
        except (PermissionError, NotADirectoryError, FileExistsError) as problem:
            raise InputError(
                f"Cannot write in {home}: {problem.strerror}.\nChoose a folder that can be written."
            ) from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError(
                    f"Another process is writing {path}.\nWait for it to finish, then run this again."
                ) from None
            if real.is_dir() != existed:
                continue
            draft = home / f"{prefix}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            try:
                yield Writer(Run(path), draft)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            return
