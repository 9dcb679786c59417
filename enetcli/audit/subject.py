"""A run under audit, beside its data as read afresh."""

from dataclasses import dataclass
from functools import cached_property

from enetcli.dataset.load import Dataset
from enetcli.model.model import Model, load_model
from enetcli.rundir.run import MODEL, Run


@dataclass(frozen=True)
class Subject:
    run: Run
    development: Dataset
    test: Dataset | None
    """Read only if the run has assessed them."""
    is_same_arithmetic: bool
    """The same bytes, software and processor, so that every number should come out the same."""

    @property
    def is_same_order(self) -> bool:
        return bool(self.development.facts["order"] == self.run.record["order"])

    @cached_property
    def model(self) -> Model:
        return load_model(self.run.path / MODEL)
