"""Who is validated on whom, and who is reserved for the test."""

import numpy as np
import pandas as pd
import pytest

from enetcli.errors import InputError
from tests import oracle
from tests.fitting.support import assert_same_model, job, toy

GROUPED = {"id": "id", "group": "customer"}


def with_folds(run):
    """The development rows, once for each repeat, with the fold that each was given."""
    rows = run.frame.iloc[run.folds["row"] - 1]
    return rows.assign(fold=run.folds["fold"].to_numpy(), repeat=run.folds["repeat"].to_numpy())


def fold_of(run):
    return dict(zip(run.folds["id"], run.folds["fold"], strict=True))


@pytest.mark.parametrize("labels", [[0, 2, 7], ["north", "south", "west"], [-1, 5]])
def test_fold_labels_are_only_labels(fit, frame, labels):
    run = fit(job(family="poisson"), frame.assign(fold=np.resize(labels, len(frame))))
    assert set(run.table("cv/losses")["fold"].astype(str)) == set(map(str, labels))
    run.assert_fold_losses()


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_one_row_a_fold(fit, family):
    run = fit(job([{"columns": ["x", "u"]}], family), toy(12).assign(fold=range(12)))
    assert len(run.table("cv/losses")) == 12
    run.assert_fold_losses(rtol=1e-3)


def test_a_vector_or_a_file_gives_what_a_column_gives(fit, frame, tmp_path):
    by_column = fit(job(data={"id": "id"}), frame)
    frame[["id", "fold"]][::-1].to_csv(tmp_path / "folds.csv", index=False)
    files = [tmp_path / "folds.csv", by_column.path / "cv/folds.parquet"]
    for folds in [{"vector": frame["fold"].tolist()}, *({"path": str(file)} for file in files)]:
        assert_same_model(by_column, fit(job(data={"id": "id"}, folds=folds), frame.drop(columns="fold")))


def test_generated_folds_are_even_and_follow_the_seed(fit, frame):
    first, again, other = (fit(job(data={"id": "id"}, folds={"k": 4, "seed": seed}), frame) for seed in (1, 1, 2))
    assert list(first.folds["fold"].value_counts()) == [60] * 4
    assert fold_of(first) == fold_of(again) != fold_of(other)


@pytest.mark.parametrize("stratify", [False, True])
def test_a_group_stays_in_one_fold(fit, frame, stratify):
    rows = with_folds(fit(job(family="binomial", data=GROUPED, folds={"k": 4, "stratify": stratify}), frame))
    assert rows.groupby("customer")["fold"].nunique().max() == 1
    assert rows["fold"].nunique() == 4
    assert rows["fold"].value_counts().between(40, 80).all()


@pytest.mark.parametrize(("family", "target"), [("binomial", "event"), ("poisson", "count"), ("tweedie", "cost")])
def test_stratified_folds_share_rare_events_evenly(fit, family, target):
    frame = toy(600)
    frame[target] = (frame.index % 12 == 0).astype(int)
    rows = with_folds(fit(job(family=family, data={"id": "id"}, folds={"k": 5, "stratify": True}), frame))
    assert list(rows.groupby("fold")[target].sum()) == [10] * 5


def test_stratified_folds_share_a_numeric_targets_range(fit):
    frame = toy(2000)
    rows = with_folds(fit(job(data={"id": "id"}, folds={"k": 20, "stratify": True}), frame))
    in_a_plain_shuffle = frame["amount"].std() / np.sqrt(2000 / 20)
    assert rows.groupby("fold")["amount"].mean().std() < 0.6 * in_a_plain_shuffle


def test_grouped_and_stratified_together(fit):
    frame = toy(1500).assign(customer=np.arange(1500) // 3, event=(np.arange(1500) % 15 == 0).astype(int))
    rows = with_folds(fit(job(family="binomial", data=GROUPED, folds={"k": 5, "stratify": True}), frame))
    assert rows.groupby("customer")["fold"].nunique().max() == 1
    assert rows.groupby("fold")["event"].sum().between(19, 21).all()


def test_repeats_are_different_splits_whose_results_are_averaged(fit, frame):
    run = fit(job(data={"id": "id", "weight": "w"}, folds={"k": 3, "repeats": 2}), frame)
    splits = run.folds.pivot(index="row", columns="repeat", values="fold")
    assert splits.shape == (len(frame), 2)
    assert len(splits.drop_duplicates()) == 3 * 3
    run.assert_fold_losses()
    repeats = run.table("cv/losses").groupby("repeat")
    means, errors = np.transpose([oracle.mean_and_se(rows["loss"], rows["weight"]) for _, rows in repeats])
    assert (run.selection["mean"], run.selection["se"]) == pytest.approx((means.mean(), np.sqrt(np.mean(errors**2))))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_forward_folds_train_on_earlier_labels_only(fit, frame, family):
    # As text, 10 would sort first. Customers span the labels, which forward folds allow.
    frame["fold"] = np.resize([10, 8, 11, 9], len(frame))
    recipe = [{"columns": ["x", "colour"]}, {"columns": "gappy", "impute": "mean"}]
    run = fit(job(recipe, family, data=GROUPED, folds={"column": "fold", "forward": True}), frame)
    assert set(run.table("cv/losses")["fold"].astype(int)) == {9, 10, 11}
    run.assert_fold_losses(training_rows=lambda folds, fold: folds["fold"].astype(int) < int(fold))
    run.assert_optimal()


@pytest.mark.parametrize("dates", [False, True])
def test_time_blocks_run_forward_and_never_split_equal_times(fit, frame, dates):
    days = np.random.default_rng(0).integers(0, 25, len(frame))
    frame["when"] = (pd.Timestamp("2024-01-20") + pd.to_timedelta(days, "D")).date if dates else days
    run = fit(job(folds={"k": 3, "time": "when"}), frame)
    blocks = with_folds(run).groupby("fold")["when"].agg(["min", "max", "size"]).sort_values("min")
    assert (blocks["max"].to_numpy()[:-1] < blocks["min"].to_numpy()[1:]).all()
    assert len(blocks) == 4
    assert blocks["size"].between(40, 80).all()
    assert set(run.table("cv/losses")["fold"]) == set(blocks.index[1:])
    run.assert_fold_losses(training_rows=lambda folds, fold: folds["fold"].map(blocks["min"]) < blocks["min"][fold])


def test_given_folds_that_split_a_group_are_refused_naming_it(fit, frame):
    frame["customer"] = ["Acme", "Acme", *frame["id"][2:].astype(str)]
    with pytest.raises(InputError, match="Acme"):
        fit(job(data=GROUPED), frame)


def test_a_group_on_both_sides_of_the_test_split_needs_permission(fit, frame):
    frame["customer"] = ["Acme", *frame["id"][1:-1].astype(str), "Acme"]
    test = {"where": {"column": "id", "above": 300}}
    with pytest.raises(InputError, match="Acme"):
        fit(job(data=GROUPED, test=test), frame)
    assert len(fit(job(data=GROUPED, test=test | {"shared_groups": True}), frame).folds) == 200


@pytest.mark.parametrize("data", [{"id": "id"}, GROUPED])
@pytest.mark.parametrize("stratify", [False, True])
def test_folds_and_the_test_set_do_not_depend_on_row_order(fit, frame, data, stratify):
    spec = job(family="poisson", data=data, folds={"k": 4, "stratify": stratify}, test={"fraction": 0.25, "seed": 3})
    assert fold_of(fit(spec, frame)) == fold_of(fit(spec, frame.sample(frac=1, random_state=0)))


@pytest.mark.parametrize("data", [{"id": "id"}, GROUPED])
def test_a_rows_test_status_stays_as_the_file_grows(fit, data):
    frame = toy(3000)
    spec = job(data=data, folds={"k": 3}, test={"fraction": 0.25, "seed": 3})
    early, grown = (set(fit(spec, rows).folds["id"]) for rows in (frame[:1000], frame))
    assert early == grown & set(frame["id"][:1000])
    assert len(grown) / len(frame) == pytest.approx(0.75, abs=0.05)
    if "group" in data:
        assert frame["id"].isin(grown).groupby(frame["customer"]).nunique().max() == 1
