"""Whether the test rows are untouched."""

import shutil

import pytest

import enetcli
from enetcli.errors import InputError
from tests.runs.support import SPEC, failed, forge, make_run, portfolio, read, saved, spec_with, without_ids

OTHER = {"tuning": {"alpha": 1, "lambda": [0.02]}}
FEWER = {"recipe": [{"columns": "power"}]}


def metrics(run):
    return read(run / "test/metrics.json")


def test_a_second_model_is_told_of_the_first_even_after_it_was_deleted(tmp_path):
    first = make_run(tmp_path, name="first")
    own = metrics(first)
    assert own["untouched"] and own["ledger"]["path"] == str(tmp_path / "test-looks.jsonl")
    shutil.rmtree(first)
    second = make_run(tmp_path, spec_with(**OTHER), name="second")
    ledger = metrics(second)["ledger"]
    assert [(look["run"], look["shared"]) for look in ledger["earlier_looks"]] == [(str(first), 1)]
    assert ledger["since"] == own["ledger"]["since"] and "optimistic" in ledger["meaning"]
    assert not metrics(second)["untouched"] and "north" not in (tmp_path / "test-looks.jsonl").read_text()
    forge(second, "test/metrics.json", "untouched", change=lambda untouched: True)
    forge(second, "test/metrics.json", "ledger", "earlier_looks", change=lambda looks: [])
    assert failed(enetcli.verify_run(second, quick=True)) == ["design"]


def test_the_same_model_and_its_scheduled_refit_are_no_new_look(tmp_path):
    first, before = make_run(tmp_path, name="first"), (tmp_path / "test-looks.jsonl").read_bytes()
    assert metrics(make_run(tmp_path, name="again"))["untouched"]
    enetcli.refit(
        first,
        new_data=saved(portfolio().assign(years=1.0).assign(holdout=0), tmp_path / "a.csv"),
        out=tmp_path / "next",
    )
    assert (tmp_path / "test-looks.jsonl").read_bytes() == before
    assert enetcli.evaluate_test(tmp_path / "next")["untouched"]


@pytest.mark.parametrize(
    ("first", "second", "frame", "untouched"),
    [
        (SPEC, spec_with(**FEWER), portfolio(4000).sample(frac=0.8, random_state=0), False),
        (SPEC, without_ids(**FEWER), portfolio(4000), False),
        (without_ids(), without_ids(**OTHER), portfolio(4000).sample(frac=1, random_state=0), False),
        (SPEC, spec_with(**OTHER), portfolio(4000).assign(holdout=lambda own: own.policy % 4 // 3), True),
        (without_ids(), without_ids(**OTHER), portfolio(4000, seed=1).assign(holdout=portfolio(4000).holdout), True),
        (
            SPEC,
            spec_with(data=SPEC["data"] | {"target": "other"}, **OTHER),
            portfolio(4000).eval("other = claims"),
            True,
        ),
    ],
)
def test_which_rows_count_as_the_same(tmp_path, first, second, frame, untouched):
    make_run(tmp_path, first, portfolio(4000), "first")
    assert metrics(make_run(tmp_path, second, frame, "second"))["untouched"] is untouched


def test_a_named_ledger_outlasts_a_machine_and_a_torn_line(tmp_path):
    ledger = tmp_path / "kept/looks.jsonl"
    test = SPEC["test"] | {"ledger": str(ledger)}
    make_run(tmp_path / "one", spec_with(test=test))
    whole = ledger.read_bytes()
    ledger.write_bytes(whole + whole[:40])
    assert not metrics(make_run(tmp_path / "two", spec_with(test=test, **OTHER)))["untouched"]
    assert ledger.read_bytes().startswith(whole) and ledger.read_bytes().count(b'{"format"') == 2
    for number, content in enumerate([b"a,b\n1,2\n", b"notes"]):
        ledger.write_bytes(content)
        with pytest.raises(InputError, match="not a ledger"):
            make_run(tmp_path / str(number), spec_with(test=test))
        assert ledger.read_bytes() == content


def test_development_and_test_rows_may_share_no_id(tmp_path):
    frame = portfolio()
    frame.loc[frame.index[frame.holdout == 1][0], "policy"] = frame.policy[frame.holdout == 0].iloc[0]
    with pytest.raises(InputError, match="one side only"):
        make_run(tmp_path, SPEC, frame)
