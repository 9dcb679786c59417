"""Time `enetcli cv` beside cv.glmnet, glum and scikit-learn, each as a whole process."""

import argparse
import sys
from pathlib import Path

import pandas as pd
import yaml

from tests.benchmarks import present
from tests.benchmarks.jobs import BUILD, JOBS
from tests.benchmarks.measure import CORES, CommandFailedError, load_results, save_result, scratch_folder, time_cv
from tests.benchmarks.peers import COMMANDS, TIGHT, Contest, can_run

DEFAULT_PEERS = [peer for peer in COMMANDS if peer != TIGHT]


def contest_from_run(spec, spec_path, run, folder):
    """The job on the development rows, folds and lambdas that the run used."""
    data = spec_path.parent / spec["data"]["path"]
    frame = pd.read_csv(data) if ".csv" in data.suffixes else pd.read_parquet(data)
    folds = pd.read_parquet(run / "cv/folds.parquet").drop_duplicates("row")
    grid = pd.read_parquet(run / "cv/summary.parquet")
    return Contest(folder, spec, frame.iloc[folds["row"] - 1], folds["fold"], grid)


def race(spec_path, peers, limit):
    """Yield the job's results so far, after each program. A peer stops once it cannot be the fastest."""
    spec = yaml.safe_load(spec_path.read_text())
    with scratch_folder() as scratch:
        run = Path(scratch, "run")
        measured = time_cv(spec_path, run)
        ours = {"seconds": measured.seconds, "megabytes": measured.megabytes, "stopped": False}
        ours["loss"] = pd.read_parquet(run / "cv/summary.parquet")["mean"].min()
        ours["kkt"] = pd.read_parquet(run / "cv/losses.parquet")["kkt"].max()
        contest = contest_from_run(spec, spec_path, run, Path(scratch))
        programs = {"enetcli": ours}
        result = {"shape": "{:,} x {:,}".format(*contest.problem.x.shape), "cores": CORES, "programs": programs}
        yield result
        fastest = limit
        for peer in (peer for peer in COMMANDS if peer in peers):
            if not can_run(peer, spec):
                print(f"  {peer} is not installed, or cannot solve this job", file=sys.stderr)
                continue
            try:
                programs[peer] = contest.run(peer, limit if peer == TIGHT else fastest)
            except CommandFailedError as failure:
                print(f"  {peer} failed: {failure}", file=sys.stderr)
                continue
            if not programs[peer]["stopped"]:
                fastest = programs[peer]["seconds"]
            yield result


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("specs", nargs="*", type=Path, metavar="SPEC", help="your own jobs, on CSV or Parquet")
    parser.add_argument("--only", nargs="*", choices=JOBS, default=list(JOBS), help="synthetic jobs; none if left bare")
    parser.add_argument("--peers", nargs="*", choices=COMMANDS, help=f"default: all, but {TIGHT} on `correlated` alone")
    parser.add_argument("--limit", type=float, metavar="SECONDS", help="stop any peer after this long")
    parser.add_argument("--results", type=Path, default=BUILD / "results.json", help="kept and added to; drawn as .svg")
    options = parser.parse_args()

    failed = False
    for job in [*options.only, *options.specs]:
        name, spec_path = (job, JOBS[job].write(job)) if job in JOBS else (f"{job.parent.name}/{job.stem}", job)
        peers = options.peers
        if peers is None:
            peers = list(COMMANDS) if job == "correlated" else DEFAULT_PEERS
        print(name, file=sys.stderr)
        try:
            for result in race(spec_path, peers, options.limit):
                save_result(options.results, name, result)
                program, run = list(result["programs"].items())[-1]
                print(f"  {program}: {'> ' * run['stopped']}{run['seconds']:.2f} s", file=sys.stderr)
        except CommandFailedError as failure:
            failed = True
            print(f"  {failure}", file=sys.stderr)
    results = load_results(options.results)
    print(present.table(results))
    options.results.with_suffix(".svg").write_text(present.chart(results))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
