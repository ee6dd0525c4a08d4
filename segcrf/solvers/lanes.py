"""Many numbers at once: the vector instructions that messages and mean field are made of.

A loop over a few labels is too short for the compiler to vectorise, so kernels say it themselves.
``load(array, i)`` gives ``array[i:i + LANES]`` of a 1-D array as one value, which works with
``+``, ``-``, `minimum`, `least` and `total`; with `times` if it holds floats, else with the rest.
`load_wide` gives `WIDE` numbers, for vectors that run across pixels and not labels. LLVM turns them
into whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES, WIDE = 8, 32
SHARE_BITS = 12  # `share` takes fractions in 4096ths


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} x {dtype}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int = LANES) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    first = context.cast(builder, arguments[1], index_type, types.intp)
    if context.enable_boundscheck:
        for index in (first, builder.add(first, first.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems, 0)
    vector = context.get_value_type(Lanes(array_type.dtype, count))
    return builder.bitcast(builder.gep(array.data, [first]), vector.as_pointer())


def _is_float(vector: Any) -> bool:
    return not isinstance(vector.type.element, ir.IntType)


def _shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    indices = ir.VectorType(ir.IntType(32), len(order))(order)
    return builder.shuffle_vector(vector, vector if second is None else second, indices)


def _minimum(builder: Any, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if _is_float(left) else builder.icmp_signed
    return builder.select(compare("<", left, right), left, right)


def _sum(builder: Any, left: Any, right: Any) -> Any:
    return (builder.fadd if _is_float(left) else builder.add)(left, right)


def _difference(builder: Any, left: Any, right: Any) -> Any:
    return (builder.fsub if _is_float(left) else builder.sub)(left, right)


def _spread(context: Any, builder: Any, value: Any, value_type: Any, lanes: Lanes) -> Any:
    if value_type == lanes:
        return value
    number = context.cast(builder, value, value_type, lanes.dtype)
    vector = builder.insert_element(context.get_value_type(lanes)(None), number, ir.IntType(32)(0))
    return _shuffle(builder, vector, [0] * lanes.count)


def _lane_by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """Make an operation on lanes and either lanes or one number, which stands for all lanes."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, arguments[0], _spread(context, builder, arguments[1], right, left))

        return left(left, right), generate

    return operation


def _share(builder: Any, values: Any, fraction: Any) -> Any:
    """Return floor(v·f / 2^b), for v ≥ 0 and f < 2^b."""
    if values.type.element.width == 16:  # the high half of a product is one instruction
        wide = ir.VectorType(ir.IntType(32), values.type.count)
        fraction = builder.shl(fraction, values.type(16 - SHARE_BITS))
        product = builder.mul(builder.zext(values, wide), builder.zext(fraction, wide))
        return builder.trunc(builder.lshr(product, wide(16)), values.type)
    # v is split in two so that no product overflows.
    bits, low_bits = values.type(SHARE_BITS), values.type((1 << SHARE_BITS) - 1)
    high = builder.mul(builder.lshr(values, bits), fraction)
    low = builder.mul(builder.and_(values, low_bits), fraction)
    return builder.add(high, builder.lshr(low, bits))


def _below(builder: Any, left: Any, right: Any) -> Any:
    return builder.sext(builder.icmp_signed("<", left, right), left.type)


def _equal(builder: Any, left: Any, right: Any) -> Any:
    return builder.sext(builder.icmp_signed("==", left, right), left.type)


minimum = _lane_by_lane(_minimum)
share = _lane_by_lane(_share)
# Comparisons give a mask: all bits set in the lanes where they hold. `masked` zeroes the others.
below, equal = _lane_by_lane(_below), _lane_by_lane(_equal)
masked = _lane_by_lane(lambda builder, mask, values: builder.and_(mask, values))
times = _lane_by_lane(lambda builder, left, right: builder.fmul(left, right))  # of floats
_add, _subtract = _lane_by_lane(_sum), _lane_by_lane(_difference)


@overload(operator.add)
def _plus(left: Any, right: Any) -> Any:
    def plus(left: Any, right: Any) -> Any:
        return _add(left, right)

    return plus if isinstance(left, Lanes) else None


@overload(operator.sub)
def _minus(left: Any, right: Any) -> Any:
    def minus(left: Any, right: Any) -> Any:
        return _subtract(left, right)

    return minus if isinstance(left, Lanes) else None


def _loader(count: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, count), align=2)

        return Lanes(array.dtype, count)(array, index), generate

    return load


def _window(first: int) -> Any:
    @intrinsic
    def window(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _shuffle(builder, arguments[0], [*range(first, first + WIDE)], arguments[1])

        return left(left, right), generate

    return window


load, load_wide = _loader(LANES), _loader(WIDE)
# Of two wide vectors laid end to end: the first moved on by one lane, and the second moved back.
one_on, one_back = _window(1), _window(WIDE - 1)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, lanes.count)
        builder.store(arguments[2], address, align=2)
        return context.get_dummy_value()

    return types.none(array, index, lanes), generate


def _across_lanes(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """Make an operation that combines all lanes into one number."""

    @intrinsic
    def operation(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            for distance in (4, 2, 1):
                partners = _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)])
                vector = emit(builder, vector, partners)
            return builder.extract_element(vector, ir.IntType(32)(0))

        return lanes.dtype(lanes), generate

    return operation


least, total = _across_lanes(_minimum), _across_lanes(_sum)


@intrinsic
def position(_: Any, lanes: Any, value: Any) -> Any:
    """Return the first lane that holds `value`, which one of them must."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted = _spread(context, builder, arguments[1], value, lanes)
        bits = builder.bitcast(builder.icmp_signed("==", arguments[0], wanted), ir.IntType(LANES))
        return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))

    return types.int64(lanes, value), generate


@intrinsic
def load_scaled(_: Any, floats: Any, index: Any, factor: Any, like: Any) -> Any:
    """Load float64 values, multiply by `factor`, and round down to the integers of array `like`."""
    lanes = Lanes(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments), align=4)
        factors = _spread(context, builder, arguments[2], factor, Lanes(floats.dtype))
        return builder.fptosi(builder.fmul(values, factors), context.get_value_type(lanes))

    return lanes(floats, index, factor, like), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for ``array[index]`` to be brought into the cache. An index outside it does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])
        form = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
        read, keep, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [builder.bitcast(place, cgutils.voidptr_t), read, keep, is_data])
        return context.get_dummy_value()

    return types.none(array, index), generate
