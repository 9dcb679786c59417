"""The wall time and peak memory of whole processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import psutil

from tests.benchmarks.jobs import BUILD

ENETCLI = Path(sys.executable).with_name("enetcli")
KERNELS = Path(os.environ.get("ENETCLI_CACHE", BUILD / "kernels"))
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# Anything quicker than this is noisy, so it runs REPEATS times for a median.
SHORT_SECONDS, REPEATS = 5, 3
SAMPLE_SECONDS = 0.025
# Listing a process's children is costly enough to disturb the timing, so only every so many samples do it.
SAMPLES_PER_TREE = 12


class CommandFailedError(Exception):
    """A measured command exited with an error. The message is the end of its stderr."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    stopped: bool
    stdout: str


def resident_bytes(process, with_children):
    """Forked workers share pages, so a tree counts proportional set sizes where the system gives them."""
    if with_children and (children := process.children(recursive=True)):
        sizes = [member.memory_full_info() for member in [process, *children]]
        return sum(getattr(size, "pss", size.rss) for size in sizes)
    return process.memory_info().rss


def run_once(command, limit=None, env=None):
    """Run a command, and stop it and its children after `limit` seconds."""
    finished, stopped, sizes = threading.Event(), threading.Event(), [0]

    def watch():
        for sample in count(1):
            if finished.wait(SAMPLE_SECONDS):
                return
            with suppress(psutil.Error, ProcessLookupError):
                sizes.append(resident_bytes(process, sample % SAMPLES_PER_TREE == 0))
                if limit is not None and time.perf_counter() - start > limit:
                    stopped.set()
                    os.killpg(process.pid, signal.SIGKILL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    start = time.perf_counter()
    process = psutil.Popen(list(map(str, command)), env=os.environ | (env or {}), process_group=0, **pipes)
    threading.Thread(target=watch, daemon=True).start()
    try:
        stdout, stderr = process.communicate()
    except KeyboardInterrupt:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        finished.set()
    seconds = limit if stopped.is_set() else time.perf_counter() - start
    if process.returncode and not stopped.is_set():
        raise CommandFailedError(f"{Path(command[0]).name} exited {process.returncode}: {stderr[-2000:]}")
    return Measurement(seconds, max(sizes) / 1e6, stopped.is_set(), stdout)


def median_of(measure):
    """Call `measure` once, or REPEATS times if it is short, and keep the run with the median time."""
    first = measure()
    if first.stopped or first.seconds >= SHORT_SECONDS:
        return first
    return sorted([first, *(measure() for _ in range(REPEATS - 1))], key=lambda run: run.seconds)[REPEATS // 2]


def time_enetcli(*words, reset=lambda: None):
    """Time a command with its kernels cached: a run that added to the cache is made again. `reset` precedes each."""

    def cached():
        return {path: path.stat().st_mtime_ns for path in KERNELS.rglob("*") if path.is_file()}

    def attempt():
        reset()
        return run_once([ENETCLI, *words], env={"ENETCLI_CACHE": str(KERNELS)})

    def warm_attempt():
        before, first = cached(), attempt()
        return first if cached() == before else attempt()

    return median_of(warm_attempt)


def time_cv(spec, run, *options):
    """Time `enetcli cv`, which leaves its results in the folder `run`."""
    return time_enetcli("cv", spec, "--out", run, *options, reset=lambda: shutil.rmtree(run, ignore_errors=True))


def scratch_folder():
    BUILD.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=BUILD)


def load_results(path):
    return json.loads(path.read_text()) if path.exists() else {}


def save_result(path, name, result):
    """Add one result to a JSON file, in place of any earlier one of that name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(load_results(path) | {name: result}, indent=1) + "\n")
