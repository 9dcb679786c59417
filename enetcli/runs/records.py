"""What each JSON file of a run holds. docs/run-directory.md explains the keys."""

from functools import cache
from typing import Any, NotRequired, TypeVar

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from enetcli.fitting.misfit import Misfit, Skill
from enetcli.fitting.selection import Selection
from enetcli.rows.customers import RepeatedCustomers
from enetcli.rows.facts import CapFacts, RowFacts
from enetcli.rows.schema import StoredReadings, StoredSchema
from enetcli.terms.stored import Pair, StoredEncoding, StoredModel

Record = TypeVar("Record")


class InputRecord(TypedDict):
    sha256: str
    path: NotRequired[str]
    order: NotRequired[str]
    """In the test stage, the fingerprint of the test rows in their places."""


class Manifest(TypedDict):
    format: int
    stage: str
    created: str
    inputs: dict[str, InputRecord]
    files: dict[str, str]
    previous: str | None
    software: dict[str, str]
    parallel: dict[str, int | str]


class ParentRecord(Pair):
    run: str
    hash: str
    released_test: bool
    weight: NotRequired[float]


class DataRecord(RowFacts, StoredSchema):
    outcomes: str
    parent: NotRequired[ParentRecord]


class SelectionRecord(Selection):
    failures: list[str]
    gradient_scale: float
    folds: int
    term_folds: dict[str, int]
    found_folds: NotRequired[dict[str, int]]


class CvDiagnostics(TypedDict):
    skill: Skill | None
    misfits: list[Misfit]
    empty_terms: list[str]
    repeated_customers: RepeatedCustomers | None


class ThinRelativity(TypedDict):
    term: str
    level: str
    relativity: float
    claims: float
    alike: int
    """The number of the term's other relativities that are extreme and thin too."""


class RefitDiagnostics(TypedDict):
    empty_terms: list[str]
    thin_relativities: list[ThinRelativity]


class FoldName(TypedDict):
    repeat: int
    fold: int | str


class FoldEncodings(FoldName):
    terms: list[list[StoredEncoding]]


class FoldModelRecord(FoldName, StoredModel):
    pass


class Gate(TypedDict):
    name: str
    value: float | None
    at_least: float | None
    at_most: float | None
    passed: bool


class StoredRange(TypedDict):
    low: float
    high: float
    small: float
    large: float
    priced_from: float | None
    priced_below: float | None


class Cap(TypedDict):
    limit: float
    unpriced_share: float


class FinalModelRecord(StoredModel):
    format: int
    target: str
    id: list[str]
    exposure: str | None
    offset: str | None
    offset_transform: str | None
    null_intercept: float
    read: dict[str, Any]
    readings: StoredReadings
    ranges: NotRequired[dict[str, StoredRange]]
    missing_shares: NotRequired[dict[str, float]]
    cap: NotRequired[Cap]
    failed_gates: NotRequired[list[Gate]]


class FitRecord(Pair):
    kkt: float
    gradient_scale: float
    columns: int
    nonzero: int
    balance: NotRequired[float]
    found: NotRequired[list[str]]
    gates: list[Gate]


class RowSample(TypedDict):
    sketch: str


class LevelChanges(TypedDict):
    new: list[str]
    vanished: list[str]


class CoefficientMove(TypedDict):
    term: str
    level: str | None
    old: float
    new: float
    move: float


class Drift(TypedDict):
    prediction_change: float | None
    prediction_shift: NotRequired[float | None]
    weight_change: NotRequired[float]
    mean_change: NotRequired[float | None]
    max_psi: float
    max_coefficient_move: float
    new_levels: int
    vanished_levels: int
    psi: dict[str, float]
    levels: dict[str, LevelChanges]
    coefficients: list[CoefficientMove]


class Bootstrap(TypedDict):
    level: float
    draws: int
    seed: int
    resampled: str


class AssessmentRecord(CapFacts):
    """Each metric also stands here under its own name, the same as in `intervals`."""

    rows: int
    weight: float
    zero_weight_rows: int
    intervals: dict[str, list[float] | None]
    bootstrap: Bootstrap
    gates: list[Gate]


class EarlierLook(Pair):
    run: str
    time: str
    shared: float


class LedgerVerdict(TypedDict):
    path: str
    since: str
    entries: int
    earlier_looks: list[EarlierLook]
    meaning: str


class MetricsRecord(AssessmentRecord):
    untouched: bool
    ledger: LedgerVerdict


class Look(Pair):
    """One line of a test ledger."""

    format: int
    time: str
    run: str
    target: str
    tuning: str
    id: list[str]
    rows: dict[str, str]


class Acceptance(TypedDict):
    reason: str
    time: str
    failed_gates: list[Gate]
    model_sha256: str
    earlier: NotRequired["Acceptance"]
    """The acceptance that this one extends to further gates."""


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def checked(kind: type[Record], stored: Any) -> Record:
    """Return a JSON value unchanged, or raise ValueError unless it has the keys and types of this kind of record."""
    try:
        _adapter(kind).validate_python(stored, strict=True)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"at {' '.join(map(str, first['loc'])) or 'the top'}, {first['msg'].lower()}") from None
    record: Record = stored
    return record
