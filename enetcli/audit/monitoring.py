"""The last part of the level `design`: what a run says about drift, gates, and earlier looks at its test rows."""

from pathlib import Path

from enetcli.audit.findings import Findings
from enetcli.audit.subject import DERIVED, NEAR_ZERO, REORDERED, Subject
from enetcli.runs.artifacts import DRIFT, FIT, METRICS, MODEL, PARENT_PROFILE, PREPROCESSING, PROFILE
from enetcli.runs.drift import measure_drift
from enetcli.runs.gates import describe_gate, find_acceptance, judge, missed, refit_limits
from enetcli.runs.ledger import describe_look, earlier_looks, parse_entries
from enetcli.runs.profile import deciles, edges_of, profile


def check_drift(findings: Findings, subject: Subject) -> None:
    """Check the refit's profile, its drift from any parent, and its gates."""
    run, dataset, stored, gates = subject.run, subject.development, subject.run.table(PROFILE), []
    edges = deciles(dataset) if subject.is_same_arithmetic else edges_of(stored)
    findings.table(PROFILE, stored, profile(dataset, edges), REORDERED)
    if parent := subject.parent:
        findings.values("the parent's pair", [parent.alpha, parent.lambda_], run.pair, 0.0)
        weight, learned = run.data_record["parent"].get("weight", 1.0), run.table(PREPROCESSING)
        drift = {**measure_drift(dataset, parent, run.table(PARENT_PROFILE), weight, subject.model, learned)}
        limits = refit_limits(run.spec)
        if run.manifest("refit")["format"] == 1:  # which had fewer figures, and no default gates
            drift, limits = {name: drift[name] for name in run.read(DRIFT)}, run.spec.gates.refit
        findings.values(DRIFT, run.read(DRIFT), drift, REORDERED, floor=NEAR_ZERO)
        gates = judge(limits, run.read(DRIFT))
    findings.values(f"{FIT} gates", run.read(FIT)["gates"], gates, DERIVED)
    findings.values(f"{MODEL} failed_gates", subject.model.failed_gates, missed(gates), DERIVED)
    acceptance = find_acceptance(run.file(MODEL))
    verdict = f"accepted on {acceptance['time']}: {acceptance['reason']}" if acceptance else "not accepted"
    findings.notes += [f"A refit gate was missed ({describe_gate(gate)}), and {verdict}." for gate in missed(gates)]


def check_assessment(findings: Findings, subject: Subject) -> None:
    """Check the test gates, and `untouched` against the ledger itself where that is at hand."""
    run, metrics = subject.run, subject.run.read(METRICS)
    assert subject.test is not None
    findings.values(f"{METRICS} gates", metrics["gates"], judge(run.spec.gates.test, metrics), DERIVED)
    ledger = metrics["ledger"]
    earlier, path = ledger["earlier_looks"], Path(ledger["path"])
    entries = parse_entries(path.read_bytes(), path) if path.is_file() else []
    if entries and entries[0]["time"] == ledger["since"] and len(entries) >= ledger["entries"]:
        if subject.is_same_order:
            earlier = earlier_looks(describe_look(run, subject.test, subject.model), entries[: ledger["entries"]])
            findings.values(f"{METRICS} earlier_looks", ledger["earlier_looks"], earlier, DERIVED)
    else:
        findings.notes.append(
            f"The ledger that was kept at {path} is not there, so its word on `untouched` was not checked."
        )
    findings.values(f"{METRICS} untouched", metrics["untouched"], not earlier, 0.0)
    if earlier:
        findings.notes.append(ledger["meaning"])
