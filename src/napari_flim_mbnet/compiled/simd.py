"""A numba type for `LANES` float32 values, so that a kernel can hold its sums in registers.

LLVM maps it to whatever vector registers the processor has. These functions exist only in compiled
code. They index contiguous float32 arrays as if they were flat, and check no bounds.
"""

from collections.abc import Iterable
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen
from numba.extending import models, register_model

MOST_LANES = 32
_ASKED_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = codegen.get_host_cpu_features() if _ASKED_FEATURES is None else _ASKED_FEATURES
LANES = MOST_LANES if "+avx512f" in _FEATURES else 16
"""As many as let four sums and their operands stay in registers. No result depends on it."""

intrinsic: Any = extending.intrinsic  # its own annotations do not fit a call from compiled code
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("vector")


@register_model(_Vector)
class _Registers(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _Vector()


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


def _pick(builder: Any, pair: Any, lanes: Iterable[int]) -> Any:
    return builder.shuffle_vector(*pair, _INDICES(list(lanes)))


def _spread(builder: Any, value: Any) -> Any:
    single = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return _pick(builder, (single, single), [0] * LANES)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index : index + LANES]`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return _VECTOR(array, types.intp), build


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array[index : index + LANES] = vector`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return types.void(array, types.intp, vector), build


@intrinsic
def repeat(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]` in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, values)))

    return _VECTOR(array, types.intp), build


@intrinsic
def full(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _VECTOR(types.float32), lambda _, builder, __, values: _spread(builder, *values)


@intrinsic
def add(typing: Any, first: Any, second: Any) -> Any:
    return _VECTOR(first, second), lambda _, builder, __, values: builder.fadd(*values)


@intrinsic
def subtract(typing: Any, first: Any, second: Any) -> Any:
    return _VECTOR(first, second), lambda _, builder, __, values: builder.fsub(*values)


@intrinsic
def divide(typing: Any, first: Any, second: Any) -> Any:
    return _VECTOR(first, second), lambda _, builder, __, values: builder.fdiv(*values)


@intrinsic
def multiply(typing: Any, first: Any, second: Any) -> Any:
    return _VECTOR(first, second), lambda _, builder, __, values: builder.fmul(*values)


@intrinsic
def multiply_add(typing: Any, first: Any, second: Any, total: Any) -> Any:
    """`first * second + total`, in one instruction where the processor has it."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_FLOATS, [_FLOATS] * 3), f"llvm.fmuladd.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return _VECTOR(first, second, total), build


@intrinsic
def maximum(typing: Any, first: Any, second: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return _VECTOR(first, second), build


def _shuffle(lanes: Iterable[int]) -> Any:
    """A function that picks these lanes from two vectors laid end to end."""

    @intrinsic
    def shuffle(typing: Any, first: Any, second: Any) -> Any:
        return _VECTOR(first, second), lambda _, builder, __, values: _pick(builder, values, lanes)

    return shuffle


evens = _shuffle(range(0, 2 * LANES, 2))
odds = _shuffle(range(1, 2 * LANES, 2))
interleave = _shuffle([lane // 2 + lane % 2 * LANES for lane in range(LANES)])
"""The first halves of two vectors, in turns."""
