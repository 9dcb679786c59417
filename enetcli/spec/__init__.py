"""YAML to a validated spec, and back."""

from enetcli.spec.dump import dump_spec, json_schema
from enetcli.spec.hints import suggest
from enetcli.spec.load import load_spec, read_options
from enetcli.spec.rules import barred_columns
from enetcli.spec.schema import (
    REFIT_GATES,
    TEST_GATES,
    AutoGrid,
    Candidate,
    Condition,
    Data,
    Entry,
    Folds,
    Gates,
    Holdout,
    Interaction,
    Limit,
    Model,
    Offset,
    ReadOptions,
    Spec,
    Tuning,
)

__all__ = [
    "REFIT_GATES",
    "TEST_GATES",
    "AutoGrid",
    "Candidate",
    "Condition",
    "Data",
    "Entry",
    "Folds",
    "Gates",
    "Holdout",
    "Interaction",
    "Limit",
    "Model",
    "Offset",
    "ReadOptions",
    "Spec",
    "Tuning",
    "barred_columns",
    "dump_spec",
    "json_schema",
    "load_spec",
    "read_options",
    "suggest",
]
