"""Adding a multiple of one short row of floats to another, which is most of mean field's work.

The compiler's own loop spends longer checking for overlap and leftovers than adding.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from segcrf.base.jit import step
from segcrf.solvers.lanes import LANES


def zero_rows(count: int, least_width: int) -> np.ndarray:
    """Return float32 zeros, in rows that are padded to whole vectors."""
    return np.zeros((count, -(-least_width // LANES) * LANES), np.float32)


@step
def add_scaled(target: np.ndarray, source: np.ndarray, factor: np.float32) -> None:
    """``target += factor * source``, for two rows of `zero_rows`."""
    for vector in range(np.uint64(len(target)) // np.uint64(LANES)):
        _add_scaled_vector(target, source, factor, vector)


@intrinsic
def _add_scaled_vector(_: Any, target: Any, source: Any, factor: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), LANES)
        addresses = []
        for row_type, row in zip(signature.args[:2], arguments[:2], strict=True):
            start = context.make_array(row_type)(context, builder, row).data
            addresses.append(
                builder.gep(builder.bitcast(start, floats.as_pointer()), arguments[3:])
            )
        factors = floats(None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        old, added = (builder.load(address, align=4) for address in addresses)
        builder.store(builder.fadd(old, builder.fmul(factors, added)), addresses[0], align=4)
        return context.get_dummy_value()

    return types.none(target, source, types.float32, types.intp), generate
