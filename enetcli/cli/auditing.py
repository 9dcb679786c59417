"""The commands that examine finished runs."""

from typing import Any

import click

import enetcli
from enetcli.cli import options, verdicts
from enetcli.cli.options import PATH, Result, reporting
from enetcli.cli.program import program


@program.command()
@click.argument("run", type=PATH)
@click.option("--quick", is_flag=True, help="Leave out the last level, which fits everything again.")
@click.option("--rtol", type=float, default=1e-6, show_default=True, help="How far recomputed numbers may differ.")
@click.option("--expect", metavar="HASH", help="Fail unless a stage of the run has this hash.")
@options.data
@options.test_data
@options.jobs
@options.scheduler
@reporting(verdicts.verify_run)
def verify_run(**arguments: Any) -> Result:
    """Audit a run at four levels: files, design, optimal and numbers.

    \b
    Example:
      enetcli verify-run runs/frequency --data archive/motor.parquet
    """
    return enetcli.verify_run(**arguments)
