"""SIMD values for numba: 32 bytes, or 16 floats.

Everything is portable LLVM vector code, which LLVM maps to the CPU at hand. Only the table lookup
names an instruction, where AVX2 has it. Loads and stores are unchecked, and count offsets in bytes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH, FLOATS = 32, 16

_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_WORDS = ir.VectorType(_I16, WIDTH // 2)
_BYTES = ir.VectorType(_I8, WIDTH)
_TABLE = ir.VectorType(_I8, 16)
_FLOATS, _ROW = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.FloatType(), FLOATS)


class _LanesType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name=name)


_lanes, _floats = _LanesType("Lanes"), _LanesType("Floats")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _WORDS if numba_type == _lanes else _ROW)


class _Emitter:
    """The few LLVM idioms that the operations below share."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.array_type = context, builder, signature.args[0]

    def address(self, array: Any, offset: Any, vector: Any) -> Any:
        data = self.context.make_array(self.array_type)(self.context, self.builder, array).data
        start = self.builder.gep(self.builder.bitcast(data, _I8.as_pointer()), [offset])
        return self.builder.bitcast(start, vector.as_pointer())

    def load(self, array: Any, offset: Any, vector: Any) -> Any:
        return self.builder.load(self.address(array, offset, vector), align=1)

    def shuffle(self, vector: Any, picks: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(picks))(picks))

    def splat(self, value: Any, vector: Any) -> Any:
        return self.shuffle(self.builder.insert_element(vector(None), value, _I32(0)), [0] * vector.count)


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM into a numba intrinsic. A parameter of None takes any array."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(_Emitter(context, builder, signature), *values)

        def typed(*given: Any) -> Any:
            return result(*(wanted or found for wanted, found in zip(parameters, given, strict=True))), generate

        by_arity: dict[int, Callable[..., Any]] = {
            1: lambda context, a: typed(a),
            2: lambda context, a, b: typed(a, b),
            3: lambda context, a, b, c: typed(a, b, c),
        }
        return intrinsic(by_arity[len(parameters)])

    return decorate


@_operation(_lanes, types.uint16)
def words(emit: _Emitter, value: Any) -> Any:
    """One value in each 16-bit lane."""
    return emit.splat(value, _WORDS)


@_operation(_lanes, None, types.intp)
def load(emit: _Emitter, array: Any, offset: Any) -> Any:
    return emit.load(array, offset, _WORDS)


@_operation(types.void, None, types.intp, _lanes)
def store(emit: _Emitter, array: Any, offset: Any, value: Any) -> Any:
    emit.builder.store(value, emit.address(array, offset, _WORDS), align=1)
    return emit.context.get_dummy_value()


def _comparison(predicate: str) -> Any:
    @_operation(_lanes, None, types.intp, types.float32)
    def compare(emit: _Emitter, array: Any, offset: Any, threshold: Any) -> Any:
        values, thresholds = emit.load(array, offset, _FLOATS), emit.splat(threshold, _FLOATS)
        passed = emit.builder.fcmp_ordered(predicate, values, thresholds)
        return emit.builder.bitcast(emit.builder.sext(passed, _BYTES), _WORDS)

    return compare


# A byte of ones for each of 32 float32 values that passes. NaN passes neither.
above = _comparison(">")
at_most = _comparison("<=")


@_operation(_lanes, None, types.intp, _lanes)
def look_up(emit: _Emitter, array: Any, offset: Any, indices: Any) -> Any:
    """For each byte, which must be below 16, that entry of a table of 16 bytes."""
    builder = emit.builder
    table, indices = emit.load(array, offset, _TABLE), builder.bitcast(indices, _BYTES)
    if "+avx2" in emit.context.codegen().magic_tuple()[2].split(","):
        signature = ir.FunctionType(_BYTES, [_BYTES, _BYTES])
        pshufb = builder.module.declare_intrinsic("llvm.x86.avx2.pshuf.b", fnty=signature)
        return builder.bitcast(builder.call(pshufb, [emit.shuffle(table, [*range(16)] * 2), indices]), _WORDS)
    # Written in halves of 16, the form that LLVM knows as one `tbl` on Arm or one `pshufb` on SSSE3.
    halves = []
    for first in (0, 16):
        picks, half = emit.shuffle(indices, [*range(first, first + 16)]), _TABLE(None)
        for lane in map(_I32, range(16)):
            entry = builder.extract_element(table, builder.extract_element(picks, lane))
            half = builder.insert_element(half, entry, lane)
        halves.append(half)
    whole = builder.shuffle_vector(*halves, ir.VectorType(_I32, WIDTH)([*range(WIDTH)]))
    return builder.bitcast(whole, _WORDS)


@_operation(_floats, types.float32)
def floats(emit: _Emitter, value: Any) -> Any:
    """One value in each lane."""
    return emit.splat(value, _ROW)


@_operation(_floats, None, types.intp)
def load_floats(emit: _Emitter, array: Any, offset: Any) -> Any:
    return emit.load(array, offset, _ROW)


@_operation(types.void, None, types.intp, _floats)
def store_floats(emit: _Emitter, array: Any, offset: Any, value: Any) -> Any:
    emit.builder.store(value, emit.address(array, offset, _ROW), align=1)
    return emit.context.get_dummy_value()


@_operation(_floats, _floats, _floats, _floats)
def plus_product(emit: _Emitter, total: Any, one: Any, other: Any) -> Any:
    fused = emit.builder.module.declare_intrinsic(f"llvm.fmuladd.v{FLOATS}f32", fnty=ir.FunctionType(_ROW, [_ROW] * 3))
    return emit.builder.call(fused, [one, other, total])


def _define(python_operator: Any, instruction: str) -> None:
    apply = _operation(_lanes, _lanes, _lanes)(lambda emit, a, b: getattr(emit.builder, instruction)(a, b))
    overload(python_operator)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


# Sums and shifts work on 16-bit lanes.
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
