"""Cross-validated elastic-net GLMs with a record that can be audited.

Each command is also a function here, which returns what the command's `--json` prints and raises the errors of
`enetcli.errors`. They load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from enetcli.drafting.command import init as init
    from enetcli.exporting.command import export as export
    from enetcli.reporting.page import report as report
    from enetcli.stages.check import check as check
    from enetcli.stages.compare import compare as compare
    from enetcli.stages.cv import cv as cv
    from enetcli.stages.evaluate import evaluate_test as evaluate_test
    from enetcli.stages.predict import predict as predict
    from enetcli.stages.promote import promote as promote
    from enetcli.stages.refit import refit as refit
    from enetcli.stages.verify import verify_run as verify_run

__version__ = "0.1.0"

_MODULES = {
    "cv": "stages.cv",
    "refit": "stages.refit",
    "evaluate_test": "stages.evaluate",
    "promote": "stages.promote",
    "compare": "stages.compare",
    "verify_run": "stages.verify",
    "predict": "stages.predict",
    "init": "drafting.command",
    "check": "stages.check",
    "export": "exporting.command",
    "report": "reporting.page",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'enetcli' has no attribute {name!r}")
    return getattr(import_module(f"enetcli.{_MODULES[name]}"), name)
