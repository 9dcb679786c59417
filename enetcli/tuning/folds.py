"""Each development row's fold, and the training and validation sets that follow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from enetcli.arrays import Bools, Floats, Ints
from enetcli.dataset.load import Dataset
from enetcli.dataset.overlaps import examples, straddling
from enetcli.dataset.shard import Shard
from enetcli.dataset.shuffle import Keyed, reduce_by_key
from enetcli.errors import InputError
from enetcli.model.predictions import row_table
from enetcli.recipe.encodings import MISSING, in_order
from enetcli.recipe.frame import Coded
from enetcli.tuning.dealing import seeded_folds, time_blocks
from enetcli.tuning.given_folds import file_folds, vector_folds


@dataclass(frozen=True)
class Folding:
    """One repeat."""

    repeat: int
    labels: list[int] | list[str]
    codes: list[Ints]
    """For each shard, held by the workers: each row's place among the labels."""
    is_forward: bool
    sums: Floats
    """[4, folds]: rows, weight, and the weighted sums of y and of 1 - y."""

    @property
    def validated(self) -> list[int]:
        return list(range(self.is_forward, len(self.labels)))

    @property
    def training(self) -> Bools:
        """[validated folds, folds]"""
        fold, other = np.array(self.validated)[:, None], np.arange(len(self.labels))
        is_training: Bools = other < fold if self.is_forward else other != fold
        return is_training

    def name(self, fold: int) -> str:
        return f"fold {self.labels[fold]}" + (f" of repeat {self.repeat}" if self.repeat > 1 else "")


def _fold_input(shard: Shard) -> Coded | None:
    return shard.fold_input


def _present(labels: Coded) -> list[str]:
    assert labels.codes is not None
    return [str(labels.values[k]) for k in np.flatnonzero(np.bincount(labels.codes))]


def _recoded(labels: Coded, places: dict[str, int]) -> Ints:
    return labels.per_row(np.array([places.get(str(label), -1) for label in labels.values], np.int32))


def _sums(shard: Shard, codes: Ints | None, folds: int) -> Floats:
    codes = np.zeros(len(shard.rows), np.int32) if codes is None else codes
    y, weight = shard.response.y, shard.response.weight
    return np.array([np.bincount(codes, part, folds) for part in (None, weight, weight * y, weight * (1 - y))])


def _group_folds(shard: Shard, codes: Ints) -> Keyed:
    return shard.group_key, codes


def _refuse_split_groups(dataset: Dataset, codes: list[Ints]) -> None:
    workers, spec = dataset.workers, dataset.spec
    keyed = workers.hold(_group_folds, list(zip(dataset.shards, codes, strict=True)))
    found = reduce_by_key(workers, keyed, sum(dataset.sizes), straddling)
    for label, rows in examples(workers, dataset.shards, "group_key", found).items():
        raise InputError(
            f"{spec.where('folds')}: the group {label} ({spec.data.group}), in rows "
            f"{', '.join(map(str, rows[:5]))}, is split across folds; {sum(map(len, found)):,} groups are in all.\n"
            "Give each group one fold, or let folds.k generate folds that keep groups whole."
        )


def _given(dataset: Dataset, pieces: list[Coded]) -> tuple[list[int] | list[str], list[Ints]]:
    workers, spec = dataset.workers, dataset.spec
    labels = in_order(list(set().union(*workers.map(_present, [(piece,) for piece in pieces]))))
    needed = 3 if spec.folds.forward else 2
    if MISSING in labels or len(labels) < needed:
        raise InputError(
            f"{spec.where('folds')}: the development rows have the fold labels {', '.join(labels[:8])}.\n"
            f"Give every row a label, and use {needed} or more different ones."
        )
    codes = workers.hold(_recoded, [(piece, {label: k for k, label in enumerate(labels)}) for piece in pieces])
    if spec.data.group and not spec.folds.forward:
        _refuse_split_groups(dataset, codes)
    are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels)
    return [int(label) for label in labels] if are_integers else labels, codes


def _assignments(dataset: Dataset) -> list[tuple[list[int] | list[str], list[Ints]]]:
    folds = dataset.spec.folds
    if folds.k is None:
        if folds.path is not None:
            return [_given(dataset, pieces) for pieces in file_folds(dataset, folds.path)]
        if folds.vector is not None:
            return [_given(dataset, vector_folds(dataset, folds.vector))]
        column: list[Any] = dataset.workers.hold(_fold_input, [(shard,) for shard in dataset.shards])
        return [_given(dataset, column)]
    if folds.k > dataset.weighted_rows:
        where = dataset.spec.where("folds", "k")
        raise InputError(
            f"{where}: {folds.k:,} folds need as many rows, but there are {dataset.weighted_rows:,}.\nLower folds.k."
        )
    if folds.time is not None:
        return [(list(range(1, folds.k + 2)), time_blocks(dataset, folds.k + 1))]
    return [(list(range(1, folds.k + 1)), seeded_folds(dataset, folds.k, repeat)) for repeat in range(folds.repeats)]


def target_fault(family: str, sums: Floats) -> str | None:
    """Why a model cannot be fitted to rows with these sums."""
    if family != "gaussian" and sums[2] == 0:
        return "have no events: the target is 0 in all of them"
    return "all have the event, so there is nothing to tell apart" if family == "binomial" and sums[3] == 0 else None


def refuse_no_events(dataset: Dataset, sums: Floats | None = None) -> None:
    """`sums` are a folding's, where there is one."""
    spec = dataset.spec
    if sums is None:
        sums = np.sum(dataset.workers.map(_sums, [(shard, None, 1) for shard in dataset.shards]), axis=0)
    if fault := target_fault(spec.model.family, sums.sum(axis=1)):
        raise InputError(
            f"{spec.where('data', 'target')}: the development rows {fault}.\nCheck the target and the filter."
        )


def _refuse_unusable(dataset: Dataset, folding: Folding) -> None:
    spec, sums = dataset.spec, folding.sums
    where, loss = spec.where("folds"), spec.tuning.loss
    remedy = "Use fewer folds, or generated ones with stratify: true."
    refuse_no_events(dataset, sums)
    for fold in np.flatnonzero(sums[1] == 0).tolist():
        raise InputError(
            f"{where}: {folding.name(fold)} has no rows with any weight.\nUse fewer folds than rows or groups."
        )
    for fold, training in zip(folding.validated, folding.training, strict=True):
        if fault := target_fault(spec.model.family, sums[:, training].sum(axis=1)):
            raise InputError(f"{where}: the training rows for {folding.name(fold)} {fault}.\n{remedy}")
    for fold in folding.validated:
        if loss in ("auc", "gini") and (sums[2, fold] == 0 or (loss == "auc" and sums[3, fold] == 0)):
            found = "one class only" if loss == "auc" else "a total target of 0"
            raise InputError(f"{where}: {folding.name(fold)} has {found}, so its {loss} is not defined.\n{remedy}")


def assign_folds(dataset: Dataset) -> list[Folding]:
    """One for each repeat, each checked before anything is fitted."""
    foldings, folds = [], dataset.spec.folds
    for repeat, (labels, codes) in enumerate(_assignments(dataset), 1):
        calls = [(shard, own, len(labels)) for shard, own in zip(dataset.shards, codes, strict=True)]
        sums = np.sum(dataset.workers.map(_sums, calls), axis=0)
        foldings.append(Folding(repeat, labels, codes, folds.forward or folds.time is not None, sums))
        _refuse_unusable(dataset, foldings[-1])
    return foldings


def _fold_table(shard: Shard, codes: Ints, repeat: int, labels: list[int] | list[str]) -> pa.Table:
    columns = {
        "repeat": np.full(len(codes), repeat),
        "fold": pa.array(labels).take(codes),
        "weight": shard.response.weight,
    }
    return row_table(shard.rows, shard.ids, columns)


def fold_tables(dataset: Dataset, foldings: list[Folding]) -> Iterator[pa.Table]:
    """cv/folds.parquet, a piece at a time."""
    for folding in foldings:
        calls = [
            (shard, codes, folding.repeat, folding.labels)
            for shard, codes in zip(dataset.shards, folding.codes, strict=True)
        ]
        yield from dataset.workers.stream(_fold_table, calls)
