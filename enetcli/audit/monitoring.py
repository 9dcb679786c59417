"""The last part of the level `design`: what a run says about drift, gates, and earlier looks at its test rows."""

from enetcli.audit.findings import Findings
from enetcli.audit.subject import DERIVED, NEAR_ZERO, REORDERED, Subject
from enetcli.runs.artifacts import DRIFT, FIT, METRICS, MODEL, PARENT_PROFILE, PREPROCESSING, PROFILE
from enetcli.runs.drift import measure_drift
from enetcli.runs.gates import describe_gate, find_acceptance, judge, missed, refit_limits, unaccepted
from enetcli.runs.looks import assessment_look, describe_look, other_looks, predicts_as
from enetcli.runs.looks_1 import shared_by_name
from enetcli.runs.profile import deciles, edges_of, profile
from enetcli.runs.records import Gate, LedgerVerdict, Look, OtherLook
from enetcli.runs.run import Run
from enetcli.runs.untouched import later_looks, ledgers_of


def _note_missed_gates(findings: Findings, run: Run, stage: str, gates: list[Gate]) -> None:
    acceptance = find_acceptance(run.file(MODEL))
    for gate in missed(gates):
        verdict = "not accepted"
        if acceptance and not unaccepted([gate], acceptance):
            verdict = f"accepted on {acceptance['time']}: {acceptance['reason']}"
        findings.notes.append(f"A {stage} gate was missed ({describe_gate(gate)}), and {verdict}.")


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
    _note_missed_gates(findings, run, "refit", gates)


def _recorded_verdicts(look: Look, looks: list[Look], stored: LedgerVerdict) -> list[list[OtherLook]]:
    """Return the earlier looks that a ledger holds against each assessment of this very model on these rows.

    A ledger that is neither the run's nor names it may hold someone's repetition of the run, which proves nothing.
    """
    if not looks or not (looks[0]["time"] == stored["since"] or any(entry["run"] == look["run"] for entry in looks)):
        return []
    verdicts = [entry["earlier_looks"] for entry in looks if predicts_as(entry, look["predictions"])]
    # Format 1 stored no verdict, and entered a look only once.
    first = [entry for entry in looks if entry["format"] == 1]
    own = (k for k, entry in enumerate(first) if entry["tuning"] == look["tuning"] and shared_by_name(look, entry))
    return verdicts + [other_looks(first[place], first[: max(place, stored["entries"])]) for place in own]


def check_assessment(findings: Findings, subject: Subject) -> None:
    """Check the test gates, and `untouched` against the ledgers themselves where they are at hand."""
    run, metrics = subject.run, subject.run.read(METRICS)
    assert subject.test is not None
    findings.values(f"{METRICS} gates", metrics["gates"], judge(run.spec.gates.test, metrics), DERIVED)
    _note_missed_gates(findings, run, "test", metrics["gates"])
    stored, ledgers, look = metrics["ledger"], ledgers_of(run), assessment_look(run, subject.test, subject.model)
    earlier, is_current = stored["earlier_looks"], run.manifest("test")["format"] > 1
    findings.values(f"{METRICS} untouched", metrics["untouched"], not earlier, 0.0)
    if is_current and not predicts_as(look, stored.get("predictions", [])):
        findings.fail(f"{METRICS} ledger", "it is the verdict on another model, or on other rows")
    if is_current and run.data_record.get("copied_test_share") and not earlier:
        findings.fail(f"{METRICS} untouched", "the test rows hold copies of development rows")

    def named(looks: list[OtherLook]) -> list[str]:
        return [f"{item['run']} at {item['time']}" for item in looks]

    if verdicts := [verdict for ledger in ledgers for verdict in _recorded_verdicts(look, ledger.looks, stored)]:
        if named(earlier) not in map(named, verdicts):
            held = ", ".join(named(verdicts[0])) or "none"
            findings.fail(f"{METRICS} earlier_looks", f"they are not those in the ledger, which has {held}")
    else:
        findings.notes.append(
            f"No ledger at hand holds this assessment, so `untouched` was not checked. It was kept at {stored['path']}."
        )
    if earlier or stored.get("scored_before"):
        findings.notes.append(stored["meaning"])
    findings.notes += [f"Earlier look, {describe_look(item)}" for item in earlier]
    findings.notes += [f"Later look, {describe_look(item)}" for item in later_looks(run, ledgers)]
