"""Short runs of float32 held in registers, for kernels whose plain loops the compiler leaves slow.

A value of `Lanes` is an LLVM vector. It takes `+ - * /` with another of its width or with a number. LLVM fits
it to the registers of the processor at hand, so nothing here names an instruction set. Arrays are C-ordered,
and indexes are not checked.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from app.engine.arrays import Floats

#: The floats in a cache line, and in the widest register.
LANES = 16

#: A matrix as `as_rows` gives it.
Rows = np.ndarray[Any, Any]

_FLOAT, _INT, _SHORT, _BYTE = ir.FloatType(), ir.IntType(32), ir.IntType(16), ir.IntType(8)
_FUSE = ("contract",)


def aligned_zeros(count: int, width: int) -> Floats:
    """A matrix of at least this width, each of whose rows fills whole cache lines."""
    width += -width % LANES
    memory = np.zeros(count * width + LANES, np.float32)
    skipped = -memory.ctypes.data // 4 % LANES
    return memory[skipped : skipped + count * width].reshape(count, width)


def as_rows(matrix: Floats) -> Rows:
    """A view with the width in its type, so that a kernel is compiled for that width. A vector is one row."""
    return matrix.reshape(-1).view(_row_type(matrix.shape[-1]))


@cache
def _row_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("values", np.float32, (width,))])


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def _primitive(typing: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(typing)
    return compiled


def _width(array: Any) -> int:
    return int(array.dtype.size // 4) if isinstance(array.dtype, types.Record) else LANES


def _address(context: Any, builder: Any, signature: Any, values: Any, of: Any, place: int = 0) -> Any:
    """Of the argument at `place`, an array, at the next argument, an index into it as if it were flat."""
    array = context.make_array(signature.args[place])(context, builder, values[place])
    index = context.cast(builder, values[place + 1], signature.args[place + 1], types.intp)
    return builder.bitcast(builder.gep(array.data, [index]), of.as_pointer())


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes)))


def _spread(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INT(0))
    return _pick(builder, single, [0] * width)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, Lanes):
        return value
    return _spread(builder, context.cast(builder, value, kind, types.float32), width)


@_primitive
def load(_: Any, array: Any, index: Any) -> Any:
    """A whole row of `Rows`, or the `LANES` floats from a flat index of a float32 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_FLOAT, _width(array))
        return builder.load(_address(context, builder, signature, values, vector), align=4)

    return Lanes(_width(array))(array, index), emit


@_primitive
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, values[2].type), align=4)

    return types.void(array, index, Lanes(_width(array))), emit


@_primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts to bring into the cache what `load` would read. Harmless past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _address(context, builder, signature, values, _FLOAT)
        kind = ir.FunctionType(ir.VoidType(), [start.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, _width(array), LANES):
            builder.call(function, [builder.gep(start, [_INT(offset)]), _INT(0), _INT(3), _INT(1)])

    return types.void(array, index), emit


@_primitive
def splat(_: Any, number: Any) -> Any:
    """`LANES` copies of a number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], number, LANES)

    return Lanes(LANES)(number), emit


@_primitive
def dot(_: Any, left: Any, right: Any) -> Any:
    """For a width that is a multiple of `LANES`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = None
        for first in range(0, left.width, LANES):
            runs = [_pick(builder, value, range(first, first + LANES)) for value in values]
            product = builder.fmul(*runs, flags=_FUSE)
            sums = product if sums is None else builder.fadd(sums, product, flags=_FUSE)
        for half in (8, 4, 2, 1):
            sums = builder.fadd(
                _pick(builder, sums, range(half)), _pick(builder, sums, range(half, 2 * half))
            )
        return builder.extract_element(sums, _INT(0))

    return (types.float32(left, left), emit) if left.width % LANES == 0 else None


@_primitive
def code_dots(_: Any, codes: Any, index: Any, query: Any, start: Any) -> Any:
    """The dot products of `LANES` int8 vectors with one int16 vector, each of `LANES` components.

    From `index`, `codes` runs by pair of components, then by vector, then within the pair.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tile = _address(context, builder, signature, values, ir.VectorType(_BYTE, 2 * LANES))
        pairs = _address(context, builder, signature, values, _INT, place=2)
        wide, sums = ir.VectorType(_INT, 2 * LANES), ir.Constant(ir.VectorType(_INT, LANES), None)
        for place in range(LANES // 2):
            left, pair = (builder.load(builder.gep(at, [_INT(place)]), align=1) for at in (tile, pairs))
            right = builder.bitcast(_spread(builder, pair, LANES), ir.VectorType(_SHORT, 2 * LANES))
            products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
            even, odd = (_pick(builder, products, range(first, 2 * LANES, 2)) for first in (0, 1))
            sums = builder.add(sums, builder.add(even, odd))
        return builder.sitofp(sums, ir.VectorType(_FLOAT, LANES))

    return Lanes(LANES)(codes, index, query, start), emit


@_primitive
def reaching(_: Any, lanes: Any, floor: Any) -> Any:
    """An integer with bit `i` set unless lane `i` of `LANES` lies below `floor`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.fcmp_unordered(">=", values[0], _as_vector(context, builder, values[1], floor, LANES))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(Lanes(LANES), floor), emit


@_primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def _define(name: str, instruction: str) -> None:
    def result(left: Any, right: Any) -> Lanes | None:
        widths = {side.width for side in (left, right) if isinstance(side, Lanes)}
        return Lanes(*widths) if len(widths) == 1 else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = zip(values, signature.args, strict=True)
        vectors = [_as_vector(context, builder, *side, signature.return_type.width) for side in sides]
        return getattr(builder, instruction)(*vectors, flags=_FUSE)

    for symbol in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(symbol)(lambda context: result)
        for sides in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(symbol, *sides)(emit)


_define("add", "fadd")
_define("sub", "fsub")
_define("mul", "fmul")
_define("truediv", "fdiv")
