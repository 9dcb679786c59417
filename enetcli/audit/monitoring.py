"""Checks of what a run says about drift, gates, reserved rows and earlier looks at its test rows."""

from pathlib import Path

from enetcli.audit.design import DERIVED, REORDERED
from enetcli.audit.findings import Findings
from enetcli.audit.subject import Subject
from enetcli.model.model import load_model
from enetcli.monitor.drift import measure_drift
from enetcli.monitor.gates import judge
from enetcli.monitor.ledger import describe_look, earlier_looks, read_entries
from enetcli.monitor.profile import deciles, edges_of, profile
from enetcli.rundir.acceptance import describe_gate, failed_gates, find_acceptance, missed
from enetcli.rundir.run import DRIFT, MODEL, PROFILE


def check_drift(found: Findings, subject: Subject) -> None:
    """With the refit's profile and gates."""
    run, dataset, stored, gates = subject.run, subject.development, subject.run.table(PROFILE), []
    edges = deciles(dataset) if subject.is_same_arithmetic else edges_of(stored)
    found.table(PROFILE, stored, profile(dataset, edges), REORDERED)
    if not run.has("cv"):
        parent = load_model(run.path / "refit/parent_model.json")
        found.values("the parent's pair", [parent.alpha, parent.strength], run.pair, 0.0)
        tables = run.table("refit/parent_profile.parquet"), run.table("refit/preprocessing.parquet")
        drift = measure_drift(dataset, parent, tables[0], subject.model, tables[1])
        found.values(DRIFT, run.json(DRIFT), drift, REORDERED, floor=REORDERED)
        gates = judge(run.spec.gates.refit, run.json(DRIFT))
    found.values("refit/fit.json gates", run.json("refit/fit.json")["gates"], gates, DERIVED)
    found.values(f"{MODEL} failed_gates", failed_gates(run.path / MODEL), missed(gates), DERIVED)
    acceptance = find_acceptance(run.path / MODEL)
    verdict = f"accepted on {acceptance['time']}: {acceptance['reason']}" if acceptance else "not accepted"
    found.notes += [f"A refit gate was missed ({describe_gate(gate)}), and {verdict}." for gate in missed(gates)]


def check_assessment(found: Findings, subject: Subject) -> None:
    """The test gates, and `untouched`, against the ledger itself where it is at hand."""
    run, name = subject.run, "test/metrics.json"
    assert subject.test is not None
    metrics = run.json(name)
    found.values(f"{name} gates", metrics["gates"], judge(run.spec.gates.test, metrics), DERIVED)
    ledger = metrics["ledger"]
    earlier, path = ledger["earlier_looks"], Path(ledger["path"])
    entries = read_entries(path) if path.is_file() else []
    if entries and entries[0]["time"] == ledger["since"] and len(entries) >= ledger["entries"]:
        if subject.is_same_order:
            earlier = earlier_looks(describe_look(run, subject.test, subject.model), entries[: ledger["entries"]])
            found.values(f"{name} earlier_looks", ledger["earlier_looks"], earlier, DERIVED)
    else:
        found.notes.append(
            f"The ledger that was kept at {path} is not there, so its word on `untouched` was not checked."
        )
    found.values(f"{name} untouched", metrics["untouched"], not earlier, 0.0)
    if earlier:
        found.notes.append(ledger["meaning"])
