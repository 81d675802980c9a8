"""Gives compiled code a vector of 16 floats, and the processor's integer dot products.

Numba vectorises only simple loops, and never with those instructions. A vector has `+`, `-`, `*`
and `/`, with another or with a number on its right. It is a row of a C-ordered (rows, 16) array.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_I32, _F32 = ir.IntType(32), ir.FloatType()
_FLOATS, _INTS = ir.VectorType(_F32, LANES), ir.VectorType(_I32, LANES)
_ROUNDER = _FLOATS(1.5 * 2**23)  # A sum with it has the nearest integer in its low bits.
_EXACT = ["contract"]  # Without a flag of its own, an instruction may be reordered by Numba's.
_AHEAD = 48  # Rows of weights that are fetched early, since a layer's do not fit the nearer caches.


class _Vector(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _features() -> list[str]:
    """Gives the instruction sets that Numba compiles for, such as "+avx2"."""
    return str(cpu_target.target_context.codegen().magic_tuple()[2]).split(",")


def has_dot_products() -> bool:
    """Says whether this processor has the instructions that make `multiply` quick."""
    return "+avx2" in _features()


def _spread(builder: Any, value: Any, count: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, count)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _lowered(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    """Gives an intrinsic's signature and code. `emit` gets each array as a pointer to its start,
    and each float as a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                assert kind.layout == "C"
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Float):
                return _spread(builder, context.cast(builder, value, kind, types.float32))
            return value

        return emit(builder, *map(plain, kinds, values)) or context.get_dummy_value()

    return result(*kinds), generate


def _at(builder: Any, start: Any, index: Any, kind: Any) -> Any:
    return builder.gep(builder.bitcast(start, kind.as_pointer()), [index])


def _elementwise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    return intrinsic(lambda _, a, b: _lowered(_VECTOR, emit, a, b))


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Gives vectors an operator."""
    type_callable(symbol)(lambda _: lambda a, b: _VECTOR if a == _VECTOR else None)

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=_EXACT)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lowered(_VECTOR, emit, *signature.args)[1](context, builder, signature, values)

    for right in (_Vector, types.Float):
        lower_builtin(symbol, _Vector, right)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
larger = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _vector(_: Any, number: Any) -> Any:
    """Gives a vector of one float."""
    return _lowered(_VECTOR, lambda builder, value: value, number)


def _load(_: Any, array: Any, row: Any) -> Any:
    """Gives a row or, of a flat array, the 16 floats from that index on."""

    def emit(builder: Any, start: Any, index: Any) -> Any:
        place = _at(builder, start, index, _F32 if array.ndim == 1 else _FLOATS)
        return builder.load(builder.bitcast(place, _FLOATS.as_pointer()), align=4)

    return _lowered(_VECTOR, emit, array, types.intp)


def _store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def emit(builder: Any, start: Any, index: Any, value: Any) -> None:
        builder.store(value, _at(builder, start, index, _FLOATS), align=4)

    return _lowered(types.none, emit, array, types.intp, value)


def _sqrt(_: Any, value: Any) -> Any:
    return _lowered(_VECTOR, lambda b, x: _call(b, "llvm.sqrt.v16f32", _FLOATS, x), value)


def _rounded(builder: Any, value: Any) -> Any:
    """Gives the nearest integers in the low 22 bits."""
    return builder.bitcast(builder.fadd(value, _ROUNDER, flags=_EXACT), _INTS)


def _exp2(_: Any, power: Any) -> Any:
    """Gives 2**power to one part in 10,000, for a power from -120 to 120."""

    def emit(builder: Any, power: Any) -> Any:
        whole = _rounded(builder, power)
        rest = builder.fsub(
            power, builder.fsub(builder.bitcast(whole, _FLOATS), _ROUNDER, flags=_EXACT)
        )
        total = _FLOATS(0.05517167)
        for factor in (0.24261113, 0.69326097, 0.99992806):
            total = _call(builder, "llvm.fma.v16f32", _FLOATS, total, rest, _FLOATS(factor))
        exponent = builder.shl(whole, _INTS(23))
        return builder.bitcast(builder.add(builder.bitcast(total, _INTS), exponent), _FLOATS)

    return _lowered(_VECTOR, emit, power)


def _pack(_: Any, words: Any, row: Any, values: Any) -> Any:
    """Rounds a tuple of four vectors to bytes, or of two to 16 bits, and stores them side by side
    in one row of 32-bit words. They must be in range."""

    def emit(builder: Any, start: Any, index: Any, vectors: Any) -> None:
        bits, word = 32 // len(values), _INTS(None)
        for place, value in enumerate(cgutils.unpack_tuple(builder, vectors)):
            part = builder.and_(_rounded(builder, value), _INTS(2**bits - 1))
            word = builder.or_(word, builder.shl(part, _INTS(place * bits)))
        builder.store(word, _at(builder, start, index, _INTS), align=4)

    return _lowered(types.none, emit, words, types.intp, values)


def _add_products(builder: Any, total: Any, a: Any, b: Any, bits: int) -> Any:
    """Adds to each word of `total` the dot product of the parts of that word of `a` and of `b`."""
    width = 32 * total.type.count
    a, b = (builder.bitcast(x, ir.VectorType(ir.IntType(bits), width // bits)) for x in (a, b))
    if {"+avx512vnni", "+avxvnni"} & set(_features()):
        name = f"llvm.x86.avx512.{'vpdpbusd' if bits == 8 else 'vpdpwssd'}.{width}"
        return _call(builder, name, total.type, total, a, b)
    if not has_dot_products():  # Plain arithmetic, for any other processor.
        wide, parts = ir.VectorType(_I32, width // bits), 32 // bits
        products = builder.mul(
            (builder.zext if bits == 8 else builder.sext)(a, wide), builder.sext(b, wide)
        )
        for part in range(parts):
            chosen = total.type(list(range(part, wide.count, parts)))
            total = builder.add(total, builder.shuffle_vector(products, products, chosen))
        return total
    if bits == 8:
        pairs = ir.VectorType(ir.IntType(16), 16)
        a, b = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", pairs, a, b), pairs(1)
    return builder.add(total, _call(builder, "llvm.x86.avx2.pmadd.wd", total.type, a, b))


def _multiply(_: Any, words: Any, weights: Any, block: Any, depth: Any, out: Any, row: Any) -> Any:
    """Writes 16 rows of `out` from `row` on: the nth gets the sum over k < `depth` of the dot
    products of the words in `words[k]` with the one word `weights[block, k, n]`.

    Unsigned `words` hold four unsigned bytes, and their weights four from -64 to 64, so that no sum
    of two products overflows 16 bits. Signed `words` and their weights hold two 16-bit integers.
    """
    bits = 16 if words.dtype.signed else 8
    # The sums must all stay in registers: 32 of 16 words, or 16 of 8.
    parts, at_once = (1, 16) if "+avx512vnni" in _features() else (2, 4)
    part, floats = (ir.VectorType(kind, LANES // parts) for kind in (_I32, _F32))

    def emit(
        builder: Any, words: Any, weights: Any, block: Any, depth: Any, out: Any, row: Any
    ) -> None:
        def place(start: Any, row: Any, length: int, column: int, kind: Any) -> Any:
            return _at(
                builder,
                start,
                builder.add(builder.mul(row, row.type(length)), row.type(column)),
                kind,
            )

        for first in range(0, LANES, at_once):
            cells = list(product(range(first, first + at_once), range(parts)))
            totals = [cgutils.alloca_once_value(builder, part(None)) for _ in cells]
            with cgutils.for_range(builder, depth) as loop:
                line = builder.add(builder.mul(block, depth), loop.index)
                soon = place(weights, line, LANES, _AHEAD * LANES, _I32)
                _call(builder, "llvm.prefetch.p0", ir.VoidType(), soon, _I32(0), _I32(3), _I32(1))
                for (n, p), total in zip(cells, totals, strict=True):
                    a = builder.load(place(words, loop.index, parts, p, part), align=4)
                    b = _spread(
                        builder, builder.load(place(weights, line, LANES, n, _I32)), part.count
                    )
                    builder.store(_add_products(builder, builder.load(total), a, b, bits), total)
            for (n, p), total in zip(cells, totals, strict=True):
                value = builder.sitofp(builder.load(total), floats)
                builder.store(value, place(out, row, parts, n * parts + p, floats), align=4)

    return _lowered(types.none, emit, words, weights, types.intp, types.intp, out, types.intp)


vector, load, store, sqrt, exp2, pack, multiply = map(
    intrinsic, (_vector, _load, _store, _sqrt, _exp2, _pack, _multiply)
)
