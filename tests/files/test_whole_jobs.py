"""A job's columns mean the same whatever the order of the rows and the size of the pieces, and at every stage."""

import errno
import os
import stat

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import enetcli
from enetcli.errors import InputError
from tests.conftest import write_job
from tests.export.scorers import on_duckdb, on_sqlite
from tests.runs.support import assert_verifies, make_run, read, saved

ROWS = 120
HALVES = [
    (["75", "13"], ["01", "06"]),
    ([""], ["Ash", "Elm"]),
    (["", "NA"], ["1.5", "2"]),
    (["North", "South"], ["NORTH"]),
    (["$5", "$7"], ["€5", "€9"]),
    (["5%", "7%"], ["5", "9"]),
    (["1,250", "3,500"], ["2.25"]),
    (["1.250", "3.500"], ["2,25"]),
    (["1.5"], ["2,5"]),
    (["T", "F"], ["N"]),
    (["F"], ["T", "F"]),
    (["01/02/2024"], ["25/12/2024"]),
    (["13/02/2024"], ["12/25/2024"]),
    (["345.1", "7"], ["345.10"]),
    (["1", "2", "3"], ["low", "mid", "high", "top"]),
    ([str(k) for k in range(60)], ["none given"]),
    (["7"], ["1" * 25]),
]


def frame_of(first, second, cut=ROWS // 2):
    x = [*np.resize(first, cut), *np.resize(second, ROWS - cut)]
    return pd.DataFrame({"id": range(ROWS), "x": x, "y": np.random.default_rng(0).poisson(3, ROWS)})


def spec_of(entry=None, data=None, **sections):
    keys = {"data": {"path": "data.csv", "target": "y", "id": "id"} | (data or {}), "model": {"family": "poisson"}}
    return (
        keys
        | {"recipe": [{"columns": "x"} | (entry or {})], "folds": {"k": 2}, "tuning": {"alpha": 0.5, "lambda": 0.001}}
        | sections
    )


def outcome(folder, spec, frame):
    """How the column was read and the loss that followed, or None if the job was refused."""
    try:
        loss = enetcli.cv(write_job(folder, spec, frame), out=folder / "run")["mean"]
    except InputError as problem:
        assert "'x'" in str(problem)
        return None
    return read(folder / "run/cv/data.json")["readings"], round(loss, 6)


@pytest.mark.parametrize("halves", HALVES, ids=str)
@pytest.mark.parametrize("entry", [{}, {"encode": "onehot"}, {"impute": "mean", "encode": "linear"}], ids=str)
def test_neither_order_nor_pieces_change_what_is_decided(tmp_path, monkeypatch, halves, entry):
    frame, spec = frame_of(*halves, cut=40), spec_of(entry)
    whole = outcome(tmp_path / "whole", spec, frame)
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 20)
    monkeypatch.setattr("enetcli.files.samples.MOST_TEXTS", 8)
    assert outcome(tmp_path / "pieces", spec, frame) == whole
    monkeypatch.setattr("enetcli.rows.settling.MOST_HELD_CELLS", 100)
    assert outcome(tmp_path / "reversed", spec, frame[::-1]) == whole


def test_a_folder_whose_first_file_has_a_column_of_nulls(tmp_path, monkeypatch):
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 60)
    frame = frame_of([None], ["Ash", "Elm"])
    (tmp_path / "parts").mkdir()
    frame[:60].assign(x=[None] * 60).to_parquet(tmp_path / "parts/1.parquet")
    frame[60:].to_parquet(tmp_path / "parts/2.parquet")
    assert enetcli.check(spec_of(), data=tmp_path / "parts")["terms"] == [
        {"term": "x", "encode": "onehot", "columns": 3}
    ]


def test_test_rows_in_any_piece_settle_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 20)
    spec = spec_of(test={"where": {"column": "id", "at_least": 100}})
    runs = [outcome(tmp_path / word, spec, frame_of(["1", "2"], [word], cut=100)) for word in ("3", "03", "many")]
    assert runs[0] == runs[1] == runs[2]


def test_later_stages_notice_a_change_between_pieces(tmp_path, monkeypatch):
    run = make_run(tmp_path, spec_of(), frame_of(["$5", "$7"], ["$6"]))
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 60)
    newer = saved(frame_of(["$5", "$7"], ["€6"]), tmp_path / "newer.csv")
    with pytest.raises(InputError, match="'€6' in row 61"):
        enetcli.predict(run, newer, tmp_path / "scored.csv")
    with pytest.raises(InputError, match="'€6' in row 61"):
        enetcli.refit(run, new_data=newer, out=tmp_path / "next")


@pytest.mark.parametrize(
    "odd", [["1001.1", "1001.10"], ["12E3", "12000"], ["007", "7"], ["250.0", "250.00"], ["T", "t"], ["1e+05", "7.0"]]
)
def test_ids_are_told_apart_and_come_out_as_they_went_in(tmp_path, monkeypatch, odd):
    monkeypatch.setattr("enetcli.files.source.PIECE_ROWS", 50)
    frame = frame_of(["a"], ["b"]).assign(id=[*map(str, range(2000, 1998 + ROWS)), *odd])
    run = make_run(tmp_path, spec_of(), frame)
    assert read(run / "cv/predictions.parquet").id.tolist() == frame.id.tolist()
    plain = make_run(tmp_path, spec_of(), frame_of(["a"], ["b"]), name="plain")
    enetcli.predict(plain, tmp_path / "job-run/data.csv", tmp_path / "scored.parquet")
    assert read(tmp_path / "scored.parquet").id.tolist() == frame.id.tolist()


def sql_predictions(run, folder, rows):
    enetcli.export(run, folder / "model.sql")
    return [
        engine((folder / "model.sql").read_text(encoding="utf-8"), rows).prediction for engine in (on_sqlite, on_duckdb)
    ]


@pytest.mark.parametrize(
    ("levels", "options", "same_as"),
    [
        (["7", "A", "B"], {}, {"7.0": "7", "7.00": "7", "8": "new"}),
        (["7.0", "A", "B"], {}, {"7": "7.0"}),
        (["7", "A", "B"], {"types": {"x": "text"}}, {"7.0": "new", "a": "A"}),
        (["7.0", "7.00", "A", "B", "C"], {}, {"7": "new"}),
        (["A", "B", "-"], {"missing": ["-", "Unknown"]}, {"-": None, "unknown": None}),
    ],
)
def test_another_spelling_of_a_level_is_priced_alike_everywhere(tmp_path, levels, options, same_as):
    frame = frame_of(levels, levels)
    run = make_run(tmp_path, spec_of(data={"read": options}), frame.assign(y=frame.y * (1 + frame.id % len(levels))))
    known = enetcli.load_model(run).predict(pd.DataFrame({"x": [*levels, "new"]})).prediction
    assert known.nunique() == len(known)
    expected = enetcli.load_model(run).predict(pd.DataFrame({"x": list(same_as.values())}, dtype="string")).prediction
    rows = [{"x": text} for text in same_as]
    for found in (
        enetcli.load_model(run).predict(pd.DataFrame(rows)).prediction,
        *sql_predictions(run, tmp_path, rows),
    ):
        assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("entry", [{"encode": "steps", "breaks": "all"}, {"encode": "onehot"}, {"special": 0.7}])
def test_single_precision_gets_the_same_price(tmp_path, entry):
    tenths = np.arange(1, 11) / 10
    frame = frame_of(tenths, tenths)
    run = make_run(tmp_path, spec_of(entry), frame.assign(y=frame.y * (1 + frame.id % 10 // 2 % 3)))
    model = enetcli.load_model(run)
    expected = model.predict(pd.DataFrame({"x": tenths})).prediction
    assert model.predict(pd.DataFrame({"x": tenths.astype("float32")})).prediction.tolist() == expected.tolist()
    for found in sql_predictions(run, tmp_path, [{"x": float(np.float32(x))} for x in tenths]):
        assert_allclose(found, expected, rtol=1e-6)


def test_placeholder_names_or_no_header_serve_every_command(tmp_path):
    frame = frame_of(["a"], ["b"])
    expected = read(make_run(tmp_path, spec_of(), frame) / "refit/coefficients.parquet")
    for name, above, options in (("named", "V1,V2,V3\nid,x,y\n", {}), ("bare", "", {"columns": list(frame)})):
        spec, run = write_job(tmp_path / name, spec_of(data={"read": options}), frame), tmp_path / name / "run"
        (data := spec.with_name("data.csv")).write_text(above + frame.to_csv(index=False, header=False))
        enetcli.cv(spec, out=run)
        enetcli.refit(run)
        pd.testing.assert_frame_equal(read(run / "refit/coefficients.parquet"), expected)
        assert_verifies(run)
        for quotes in (data, saved(frame[["x"]], tmp_path / "quotes.csv")):
            assert enetcli.predict(run, quotes, tmp_path / "scored.csv")["rows"] == ROWS
        assert enetcli.init(data, "y", tmp_path / f"{name}.yaml", read=options)["predictors"] == ["x"]


def labelled(labels):
    return frame_of(["a"], ["b"]).assign(y=np.resize(labels, ROWS))


@pytest.mark.parametrize(
    ("positive", "expected"),
    [
        (["Default", "Written off"], 0.5),
        (["Default"], 0.25),
        (["Default", "Fraud"], 0.25),
        ("Default", "as a list"),
        (["Default", "Writen off"], "Did you mean 'Written off'"),
        (["Fraud"], "names 'Fraud'"),
    ],
)
def test_several_labels_may_be_the_event(tmp_path, positive, expected):
    spec, frame = (
        spec_of(data={"positive": positive}, model={"family": "binomial"}),
        labelled(["Paid", "Default", "Written off", "Early"]),
    )
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            make_run(tmp_path, spec, frame)
    else:
        run = make_run(tmp_path, spec, frame)
        assert enetcli.load_model(run).predict(frame).prediction.mean() == pytest.approx(expected)
        assert_verifies(run)


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        (
            {"y": ">50K."},
            r"later\.csv: the target 'y' has '>50K\.' in the test rows, but .* have only '<=50K', '>50K'",
        ),
        ({"x": "many"}, r"(?s)later\.csv: column 'x' has 'many'.*In the development rows, 'x' holds numbers"),
    ],
)
def test_a_fault_in_a_test_file_is_placed_and_can_be_mended(tmp_path, caplog, fault, says):
    frame = labelled(["<=50K", ">50K"]).assign(x=np.arange(ROWS) % 7)
    later = frame.assign(id=frame.id + ROWS)
    test = saved(later.assign(**fault), tmp_path / "later.csv")
    spec = spec_of(data={"positive": ">50K"}, model={"family": "binomial"}, test={"path": str(test)})
    run = make_run(tmp_path, spec, frame, assess=False)
    assert "until they are mended. later.csv" in caplog.text
    with pytest.raises(InputError, match=says):
        enetcli.evaluate_test(run)
    saved(later, test)
    assert enetcli.evaluate_test(run)["rows"] == ROWS
    assert_verifies(run)


def test_rows_with_no_group_are_each_alone(tmp_path):
    frame = frame_of(["a"], ["b"]).assign(customer=lambda rows: (rows.id // 3).where(rows.id >= 60))
    run = make_run(tmp_path, spec_of(data={"group": "customer"}, test={"fraction": 0.3}), frame)
    folds = frame.merge(read(run / "cv/folds.parquet"), "left", "id").fillna({"fold": 0})
    assert folds.groupby("customer").fold.nunique().max() == 1 and set(folds.fold[:60]) == {0, 1, 2}


def test_a_share_that_cannot_flush_a_folder_or_open_a_locked_file_twice(tmp_path, monkeypatch):
    run, fsync = make_run(tmp_path, spec_of(test={"fraction": 0.3}), frame_of(["a"], ["b"]), assess=False), os.fsync
    ledger, descriptors = tmp_path / "test-looks.jsonl", []

    def on_a_share(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        fsync(descriptor)

    opener = type(ledger).open
    monkeypatch.setattr(type(ledger), "open", lambda path, *a, **k: descriptors.append(path) or opener(path, *a, **k))
    monkeypatch.setattr(os, "fsync", on_a_share)
    assert enetcli.evaluate_test(run)["untouched"] and descriptors.count(ledger) == 1
