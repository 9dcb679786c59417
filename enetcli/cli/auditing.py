"""The commands that examine finished runs."""

from typing import Any

import click

import enetcli
from enetcli.api_types import Result
from enetcli.cli import comparison, options, verdicts
from enetcli.cli.options import PATH, printing
from enetcli.cli.program import program


@program.command()
@click.argument("run", type=PATH)
@click.option("--quick", is_flag=True, help="Check only what needs no fit.")
@click.option("--rtol", type=float, default=1e-6, show_default=True, help="How far recomputed numbers may differ.")
@click.option("--expect", metavar="HASH", help="Fail unless a stage of the run has this hash.")
@options.data
@options.test_data
@options.jobs
@options.scheduler
@printing(verdicts.verify_run)
def verify_run(**arguments: Any) -> Result:
    """Audit a run at four levels: files, design, optimal and numbers.

    \b
    Example:
      enetcli verify-run runs/frequency --data archive/motor.parquet
    """
    return enetcli.verify_run(**arguments)


@program.command()
@click.argument("run", type=PATH)
@click.argument("link", type=PATH)
@click.option("--accept", metavar="REASON", help="Use a run that failed a gate, and record why.")
@printing(verdicts.promote)
def promote(**arguments: Any) -> Result:
    """Point the symbolic link LINK at a run whose gates passed.

    \b
    Example:
      enetcli promote runs/2026-04 runs/current
    """
    return enetcli.promote(**arguments)


@program.command()
@click.argument("run", type=PATH)
@click.argument("run2", type=PATH)
@click.option("--data", type=PATH, help="The second run's data, if it has moved.")
@options.jobs
@printing(comparison.compare)
def compare(**arguments: Any) -> Result:
    """Show what differs: settings, data, folds, losses, coefficients and predictions.

    \b
    Example:
      enetcli compare runs/frequency runs/tariff
    """
    return enetcli.compare(**arguments)
