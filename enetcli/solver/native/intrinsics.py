# mypy: allow-untyped-decorators
"""Teaches numba the two types that kernels use: packs as LLVM vectors, and structs as pointers."""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload,
    register_model,
)

from enetcli.arrays import Floats
from enetcli.solver.native import packs
from enetcli.solver.native.structs import ELEMENTS, Struct

DOUBLE, LONG, INT = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
VECTOR, BITS = ir.VectorType(DOUBLE, packs.WIDTH), ir.VectorType(LONG, packs.WIDTH)
TWO_52_BITS = 0x4330000000000000
# Kernels neither allocate nor raise, so their machine code needs nothing from numba's runtime.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class PackType(types.Type):  # type: ignore[misc]
    pass


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(struct.__name__)

    def field(self, name: str) -> Any:
        kind = self.struct.fields[name]
        if kind in ELEMENTS:
            return types.CPointer(getattr(types, ELEMENTS[kind].name))
        return {int: types.int64, float: types.float64}.get(kind) or StructType(kind)

    def pointer(self, context: Any, builder: Any, struct: Any, name: str) -> Any:
        word = builder.gep(struct, [LONG(list(self.struct.fields).index(name))])
        return builder.bitcast(word, context.get_value_type(self.field(name)).as_pointer())


PACK = PackType("Pack")
register_model(PackType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(StructType)(lambda manager, kind: models.PrimitiveModel(manager, kind, LONG.as_pointer()))


@infer_getattr
class StructFields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        return kind.field(name)


@lower_getattr_generic(StructType)
def read_field(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    return builder.load(kind.pointer(context, builder, struct, name))


@lower_setattr_generic(StructType)
def write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, arguments[1], given, kind.field(name))
    builder.store(value, kind.pointer(context, builder, arguments[0], name))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == PACK:
        return value
    first = builder.insert_element(VECTOR(None), context.cast(builder, value, kind, types.float64), INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, packs.WIDTH)(None))


def define(function: Any, result: Any, emit: Callable[..., Any], *overloads: tuple[Any, ...]) -> None:
    """Make `function` emit the given instructions. Where no argument is an array, numbers become packs."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: tuple[Any, ...], keywords: Any) -> Any:
            given = tuple(types.unliteral(kind) for kind in given)
            return result(*given) if any(all(map(isinstance, given, kinds)) for kinds in overloads) else None

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(signature.args[0], types.CPointer):
            start = context.cast(builder, values[1], signature.args[1], types.int64)
            return emit(builder, builder.gep(values[0], [start]), *values[2:])
        return emit(
            builder, *(_as_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        )

    infer_global(function)(Typing)
    for kinds in overloads:
        lower_builtin(function, *kinds)(lowering)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # Only fusing a multiply with an add is allowed: the other fast-math flags would hide NaN and infinity.
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=("contract",))


def _select(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (4, 2, 1):
            partners = ir.VectorType(INT, packs.WIDTH)([place ^ distance for place in range(packs.WIDTH)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, INT(0))

    return emit


def _store(builder: Any, address: Any, vector: Any) -> Any:
    builder.store(vector, builder.bitcast(address, VECTOR.as_pointer()), align=8)
    return ir.IntType(8).as_pointer()(None)


def _shift_up(builder: Any, vector: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(vector, BITS), BITS([52] * packs.WIDTH)), VECTOR)


def _shift_down(builder: Any, vector: Any) -> Any:
    exponent = builder.lshr(builder.bitcast(vector, BITS), BITS([52] * packs.WIDTH))
    return builder.bitcast(builder.or_(exponent, BITS([TWO_52_BITS] * packs.WIDTH)), VECTOR)


def into_exponent(pack: Floats) -> Floats:
    return (pack.view("u8") << 52).view("f8")


def from_exponent(pack: Floats) -> Floats:
    """The biased exponent plus 2^52."""
    return (pack.view("u8") >> 52 | TWO_52_BITS).view("f8")


PLACE = (types.CPointer, types.Integer)
for operation, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for name in (operation, f"i{operation}"):
        mixed = (PackType, PackType), (PackType, types.Number), (types.Number, PackType)
        define(getattr(operator, name), PACK, _arithmetic(instruction), *mixed)
define(operator.neg, PACK, lambda builder, x: builder.fneg(x), (PackType,))
define(packs.at, types.CPointer(types.float64), lambda builder, address: address, PLACE)
define(packs.load, PACK, lambda builder, p: builder.load(builder.bitcast(p, VECTOR.as_pointer()), align=8), PLACE)
define(packs.store, types.none, _store, (*PLACE, PackType))
define(packs.spread, PACK, lambda builder, x: x, (types.Number,))
define(packs.total, types.float64, _reduction(_arithmetic("fadd")), (PackType,))
define(packs.largest, types.float64, _reduction(lambda builder, a, b: _select(builder, a, b, a, b)), (PackType,))
define(packs.if_above, PACK, _select, (PackType, types.Type, types.Type, types.Type))
define(into_exponent, PACK, _shift_up, (PackType,))
define(from_exponent, PACK, _shift_down, (PackType,))

# The C library's exp and log take one number at a time, so packs have their own series, good to 2 ulp.
LOG_2, LOG_2_HIGH = math.log(2), 0.693145751953125  # the high part is short, so its multiples are exact
LOG_2_LOW = 1.4286068203094173e-06
BIASED_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves round(x) + 1023 in the low bits


@overload(packs.exp, jit_options=OPTIONS)
def exp(pack: Any) -> Any:
    def series(pack: Any) -> Any:
        x = packs.if_above(pack, 710.0, 710.0, packs.if_above(-pack, 708.0, -708.0, pack))
        biased = x * (1 / LOG_2) + BIASED_ROUNDER
        whole = biased - BIASED_ROUNDER
        r = x - whole * LOG_2_HIGH - whole * LOG_2_LOW
        square = r * r
        even = 1 / 720 + square * (1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600)))
        odd = 1 / 120 + square * (1 / 5040 + square * (1 / 362880 + square * (1 / 39916800)))
        value = 1.0 + square * (1 / 2 + square * (1 / 24 + square * even)) + r * (1.0 + square * (1 / 6 + square * odd))
        return value * into_exponent(biased)

    return series


@overload(packs.log1p, jit_options=OPTIONS)
def log1p(pack: Any) -> Any:
    def series(pack: Any) -> Any:
        """For x >= 0: 1 + x = 2^whole * (1 + f), and log(1 + f) = 2 atanh(f / (2 + f))."""
        whole = from_exponent((1.0 + pack) * math.sqrt(2)) - (2.0**52 + 1023)
        f = packs.if_above(whole, 0.0, (1.0 + pack) * into_exponent(BIASED_ROUNDER - whole) - 1.0, pack)
        s = f / (2.0 + f)
        z = s * s
        tail = 2 / 11 + z * (2 / 13 + z * (2 / 15 + z * (2 / 17 + z * (2 / 19))))
        return whole * LOG_2 + s * (2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * tail)))))

    return series
