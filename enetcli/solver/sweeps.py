"""The two kernels that touch rows.

A sweep serves eight fits at once, one in each place of a pack. For a run of rows it gathers the linear predictor
from small tables, evaluates the family, and scatters the gradient back into tables of the same shape. Several
small factors share one table, over the product of their levels, which saves a gather and a scatter for each.
"""

import math

from enetcli.arrays import Floats
from enetcli.solver.families import derivatives
from enetcli.solver.native.loader import Kernel
from enetcli.solver.native.packs import WIDTH, at, if_above, largest, load, padded, spread, store
from enetcli.solver.native.structs import Index, Struct
from enetcli.solver.vectors import PANEL, add_multiple, add_outer_products, add_tile, clear

JOINED = 4
"""The most factors that share a table."""
RUN = 256
"""Rows taken at a time: their predictors, 16 kB, stay in the fastest cache."""
PREDICTOR, CURVATURE, LOSS, GRADIENT = range(4)


class Block(Struct):
    """Coded rows. Features are numbered: the constant, the floats, then the cells' members."""

    count: int
    features: int
    core: int  # features from here on belong to one many-levelled factor, whose own Hessian is diagonal
    floats: int
    dense: Floats  # [floats, count]
    tables: int
    codes: Index  # [tables, count]: a cell for each row
    plain: int  # the tables after these are multiplied by a value
    values: Floats  # [tables - plain, count]
    cells: int
    members: Index  # [cells, JOINED]: the features that are 1 in a cell, then zeros
    y: Floats
    weight: Floats
    offset: Floats
    group: Index  # the row's fold


class Sweep(Struct):
    block: Block
    start: int
    stop: int
    mode: int
    family: int
    parameter: float
    lanes: int
    coefficients: Floats  # [lanes, features]
    groups: int
    included: Floats  # [packs, groups, WIDTH]: 1 where the lane takes the group's rows
    loss: Floats  # [padded lanes]
    result: Floats  # [lanes, features] of gradients, or [lanes, stop - start] of predictors or curvatures
    table: Floats  # scratch, as are the rest: [1 + floats + cells, WIDTH]
    sums: Floats
    run: Floats  # [RUN, WIDTH]


def _fill_tables(job: Sweep, first: int, lanes: int) -> None:
    block, table, by_feature = job.block, job.table, job.sums
    direct, members = 1 + block.floats, block.members
    if lanes < WIDTH:
        clear(by_feature, block.features * WIDTH)
    for lane in range(lanes):
        coefficients = at(job.coefficients, (first + lane) * block.features)
        for j in range(block.features):
            by_feature[j * WIDTH + lane] = coefficients[j]
    for j in range(direct):
        store(table, j * WIDTH, load(by_feature, j * WIDTH))
    for cell in range(block.cells):
        effect = spread(0.0)
        for m in range(cell * JOINED, (cell + 1) * JOINED):
            if members[m]:
                effect = effect + load(by_feature, members[m] * WIDTH)
        store(table, (direct + cell) * WIDTH, effect)


def _gather(job: Sweep, start: int, count: int) -> None:
    block, table, eta = job.block, job.table, job.run
    offset, constant = at(block.offset, start), load(table, 0)
    for i in range(count):
        store(eta, i * WIDTH, constant + offset[i])
    for j in range(block.floats):
        slope = load(table, (1 + j) * WIDTH)
        if largest(if_above(slope, 0.0, slope, -slope)) > 0.0:
            x = at(block.dense, j * block.count + start)
            for i in range(count):
                store(eta, i * WIDTH, load(eta, i * WIDTH) + x[i] * slope)
    cells, codes = at(table, (1 + block.floats) * WIDTH), block.codes
    for t in range(block.plain):
        row = t * block.count + start
        for i in range(count):
            store(eta, i * WIDTH, load(eta, i * WIDTH) + load(cells, codes[row + i] * WIDTH))
    for t in range(block.plain, block.tables):
        row, x = t * block.count + start, at(block.values, (t - block.plain) * block.count + start)
        for i in range(count):
            store(eta, i * WIDTH, load(eta, i * WIDTH) + x[i] * load(cells, codes[row + i] * WIDTH))


def _evaluate(job: Sweep, first: int, start: int, count: int) -> None:
    """Replace the predictors by weighted slopes or curvatures, and add up the loss."""
    block, run, family, parameter = job.block, job.run, job.family, job.parameter
    y, weight, group = block.y, block.weight, block.group
    included, wants_curvature = at(job.included, first * job.groups), job.mode == CURVATURE
    losses = slopes = spread(0.0)
    for i in range(count):
        loss, slope, curvature = derivatives(family, parameter, spread(y[start + i]), load(run, i * WIDTH))
        # Selecting, not multiplying by 0, keeps a validation row's overflow out of the training sums.
        taken, w = load(included, group[start + i] * WIDTH), weight[start + i]
        value = if_above(taken, 0.0, w * (curvature if wants_curvature else slope), 0.0)
        losses, slopes = losses + if_above(taken, 0.0, w * loss, 0.0), slopes + value
        store(run, i * WIDTH, value)
    store(job.loss, first, load(job.loss, first) + losses)
    store(job.sums, 0, load(job.sums, 0) + slopes)


def _scatter(job: Sweep, start: int, count: int) -> None:
    block, sums, slopes = job.block, job.sums, job.run
    tiled = block.floats & -WIDTH
    for j in range(0, tiled, WIDTH):
        x = at(block.dense, j * block.count + start)
        add_tile(at(sums, (1 + j) * WIDTH), WIDTH, x, block.count, 1, slopes, WIDTH, count, 1.0)
    for j in range(tiled, block.floats):
        x, found = at(block.dense, j * block.count + start), spread(0.0)
        for i in range(count):
            found = found + x[i] * load(slopes, i * WIDTH)
        store(sums, (1 + j) * WIDTH, load(sums, (1 + j) * WIDTH) + found)
    cells, codes = at(sums, (1 + block.floats) * WIDTH), block.codes
    for t in range(block.plain):
        row = t * block.count + start
        for i in range(count):
            place = codes[row + i] * WIDTH
            store(cells, place, load(cells, place) + load(slopes, i * WIDTH))
    for t in range(block.plain, block.tables):
        row, x = t * block.count + start, at(block.values, (t - block.plain) * block.count + start)
        for i in range(count):
            place = codes[row + i] * WIDTH
            store(cells, place, load(cells, place) + x[i] * load(slopes, i * WIDTH))


def _transpose(packs: Floats, count: int, lanes: int, target: Floats, stride: int) -> None:
    for lane in range(lanes):
        for i in range(count):
            target[lane * stride + i] = packs[i * WIDTH + lane]


def _empty_tables(job: Sweep, first: int, lanes: int) -> None:
    block, sums, by_feature = job.block, job.sums, job.table
    direct, members = 1 + block.floats, block.members
    result = at(job.result, first * block.features)
    clear(by_feature, (block.features - direct) * WIDTH)
    for m in range(block.cells * JOINED):
        if members[m]:
            place = (members[m] - direct) * WIDTH
            store(by_feature, place, load(by_feature, place) + load(sums, (direct + m // JOINED) * WIDTH))
    _transpose(sums, direct, lanes, result, block.features)
    _transpose(by_feature, block.features - direct, lanes, at(result, direct), block.features)


@Kernel
def sweep_rows(job: Sweep) -> None:
    block, length = job.block, job.stop - job.start
    for first in range(0, job.lanes, WIDTH):
        lanes = min(WIDTH, job.lanes - first)
        _fill_tables(job, first, lanes)
        if job.mode == GRADIENT:
            clear(job.sums, (1 + block.floats + block.cells) * WIDTH)
        for start in range(job.start, job.stop, RUN):
            count = min(RUN, job.stop - start)
            _gather(job, start, count)
            if job.mode != PREDICTOR:
                _evaluate(job, first, start, count)
            if job.mode == GRADIENT:
                _scatter(job, start, count)
            elif job.mode != LOSS:
                _transpose(job.run, count, lanes, at(job.result, first * length + start - job.start), length)
        if job.mode == GRADIENT:
            _empty_tables(job, first, lanes)


class Crossing(Struct):
    """Sums of curvature x feature x feature over chosen rows. Each pair is added on one side of the diagonal."""

    block: Block
    start: int
    count: int
    chosen: Index  # counted from start
    curvature: Floats
    direct: Floats  # the upper triangle for the constant and the floats, padded
    coded: Floats  # [features, core], with half of the diagonal
    panel: Floats  # scratch, as are the rest: [PANEL, padded(1 + floats)]
    feature: Index  # [tables * JOINED]
    value: Floats


def _cross_coded(job: Crossing, row: int, root: float, floats: Floats) -> None:
    block, feature, value, coded = job.block, job.feature, job.value, job.coded
    count, core, members = 0, block.core, block.members
    for t in range(block.tables):
        cell = block.codes[t * block.count + row] * JOINED
        x = root if t < block.plain else root * block.values[(t - block.plain) * block.count + row]
        for m in range(cell, cell + JOINED):
            feature[count], value[count] = members[m], x
            count += members[m] > 0
    for a in range(count):
        if feature[a] >= core:  # the many-levelled factor goes last, so that it only ever names a row
            feature[a], feature[count - 1] = feature[count - 1], feature[a]
            value[a], value[count - 1] = value[count - 1], value[a]
        line, x = at(coded, feature[a] * core), value[a]
        add_multiple(x, floats, line, 1 + block.floats)
        for b in range(a):
            line[feature[b]] += x * value[b]
        if feature[a] < core:
            line[feature[a]] += 0.5 * x * x


@Kernel
def cross_rows(job: Crossing) -> None:
    block, panel, chosen = job.block, job.panel, job.chosen
    stride = padded(1 + block.floats)
    for first in range(0, job.count, PANEL):
        count = min(PANEL, job.count - first)
        for i in range(count):
            panel[i * stride] = math.sqrt(job.curvature[chosen[first + i]])
        for j in range(block.floats):
            x = at(block.dense, j * block.count + job.start)
            for i in range(count):
                panel[i * stride + 1 + j] = panel[i * stride] * x[chosen[first + i]]
        add_outer_products(job.direct, stride, stride, panel, stride, count, 1.0)
        for i in range(count):
            _cross_coded(job, job.start + chosen[first + i], panel[i * stride], at(panel, i * stride))
