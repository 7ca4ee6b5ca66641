"""SIMD: four floats that compiled code treats as one number.

Numba vectorises long loops, but the loops that explain a score are a few steps long. `SimdVector`
is LLVM's portable `<4 x double>`: one AVX register, or two of NEON or SSE. It supports + - * / and
the functions below, inside compiled code only.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from riskplane.models.compiling import compiled

WIDTH = 4
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
# Adding this rounds a float to a whole k, and leaves the exponent bits of 2^k at its low end.
_ROUNDER = 2.0**52 + 1023
_TAYLOR = tuple(math.log(2) ** n / math.factorial(n) for n in range(13))


class SimdVector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="SimdVector")


_VECTOR = SimdVector()


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: SimdVector) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: _VECTOR if left == right == _VECTOR else None

    @lower_builtin(operation, SimdVector, SimdVector)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, _FLOATS.as_pointer()), [arguments[1]])


def _is_packed(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Return array.reshape(-1, WIDTH)[index], with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_VECTOR(array, types.intp), emit) if _is_packed(array) else None


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Set array.reshape(-1, WIDTH)[index] = lanes, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return (types.void(array, types.intp, _VECTOR), emit) if _is_packed(array) else None


@intrinsic
def splat(typing_context: Any, number: Any) -> Any:
    """Return a vector with the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _FLOATS(ir.Undefined)
        for lane in range(WIDTH):
            lanes = builder.insert_element(lanes, arguments[0], ir.IntType(32)(lane))
        return lanes

    return _VECTOR(types.float64), emit


@intrinsic
def unpack(typing_context: Any, lanes: Any) -> Any:
    """Return the lanes as a tuple of floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = [builder.extract_element(arguments[0], ir.IntType(32)(i)) for i in range(WIDTH)]
        return context.make_tuple(builder, signature.return_type, numbers)

    return types.UniTuple(types.float64, WIDTH)(_VECTOR), emit


@intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, as one fused instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        fused = get_or_insert_function(builder.module, shape, f"llvm.fmuladd.v{WIDTH}f64")
        return builder.call(fused, arguments)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), emit


@intrinsic
def maximum(typing_context: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _VECTOR(_VECTOR, _VECTOR), emit


@intrinsic
def _low_bits_as_exponent(typing_context: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.shl(builder.bitcast(arguments[0], _BITS), _BITS([52] * WIDTH))
        return builder.bitcast(bits, _FLOATS)

    return _VECTOR(_VECTOR), emit


@compiled()
def total(lanes: Any) -> float:
    a, b, c, d = unpack(lanes)
    return (a + b) + (c + d)


@compiled(forceinline=True)
def exp2(x: Any) -> Any:
    """Return 2^x for x <= 0, to a few units in the last place. It stops falling at 2^-1000.

    2^x = 2^k 2^r, with k whole and |r| <= 1/2, where 13 terms of the series reach full precision.
    """
    x = maximum(x, splat(-1000.0))
    rounded = x + splat(_ROUNDER)
    r = x - (rounded - splat(_ROUNDER))
    square = r * r
    # Odd and even powers are two short chains, which the processor runs side by side.
    even, odd = splat(_TAYLOR[12]), splat(_TAYLOR[11])
    for n in range(10, 0, -2):
        even = multiply_add(even, square, splat(_TAYLOR[n]))
        odd = multiply_add(odd, square, splat(_TAYLOR[n - 1]))
    series = multiply_add(multiply_add(even, r, odd), r, splat(1.0))
    return series * _low_bits_as_exponent(rounded)
