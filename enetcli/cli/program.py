"""The group that every command joins."""

import click

import enetcli


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(enetcli.__version__)
def program() -> None:
    """Cross-validated elastic-net GLMs, with a record that can be audited.

    \b
    Example:
      enetcli cv frequency.yaml --out runs/frequency
      enetcli refit runs/frequency
      enetcli evaluate-test runs/frequency
      enetcli verify-run runs/frequency

    Exit codes: 0 done; 1 a verification or a gate failed; 2 the call, the spec or the data is wrong; 3 could not
    finish; 4 another process is writing the run.
    """
