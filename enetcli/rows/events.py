"""The labels of a binomial target, and which of them are the event."""

from collections.abc import Collection

from enetcli.files import Reading, canonical_label
from enetcli.spec import Spec
from enetcli.spelling import misspelling_of, suggest

LABELS_SHOWN = 8


def event_labels(spec: Spec, reading: Reading) -> list[str]:
    return [canonical_label(label, reading) for label in spec.data.event_labels]


def _shown(labels: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(labels)[:LABELS_SHOWN]))


def why_labels_are_wrong(spec: Spec, reading: Reading, labels: Collection[str]) -> str | None:
    """Say what is wrong with data.positive, given the development rows' labels. A listed label may be absent."""
    events, target = event_labels(spec, reading), spec.data.target
    others = sorted(set(labels).difference(events))
    for event in (event for event in events if event not in labels):
        if len(others) == len(labels) or misspelling_of(event, others):
            return f"data.positive names {event!r}, but {target!r} holds {_shown(labels)}.{suggest(event, others)}"
    if isinstance(spec.data.positive, str) and len(others) > 1:
        return (
            f"the target {target!r} holds {_shown(labels)}, but a binomial target has two labels.\nWrite data.positive "
            "as a list of every label that is the event, even if there is one; or leave rows out with data.filter."
        )
    return None if others else f"every label of {target!r} is listed under data.positive.\nLeave some out."


def why_test_labels_differ(spec: Spec, known: Collection[str], labels: Collection[str]) -> str | None:
    """Say how the test rows' labels differ from the `known` ones of the development rows, if that could mislead."""
    new = set(labels).difference(known)
    if isinstance(spec.data.positive, tuple):
        new = {label for label in new - set(spec.data.positive) if misspelling_of(label, known)}
    if not new:
        return None
    return (
        f"the target {spec.data.target!r} has {_shown(new)} in the test rows, but the development rows have only "
        f"{_shown(known)}.\nSpell the test rows' labels as those are."
    )
