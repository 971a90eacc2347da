"""The two innermost steps of contour tracing, written as vector instructions for numba.

Left to itself, the compiler passes every value through memory here, and tracing takes twice as
long. These functions exist only in compiled code. They take flat arrays, and check no bounds.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

STEPS = 26
"""The radii that an outline can take on a ray. Step `k` lies between samples `k` and `k + 2`."""
PITCH = 32
"""The places that a ray has in an array."""
SPAN = 8
"""The channels that are sampled at once."""
BARRED = -1e30
"""The merit of the places past a ray's last step."""
STIFFNESS = 0.02
"""The cost of a step in radius between neighbouring rays."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class _Code:
    """Writes the body of an intrinsic, whose `arguments` have pointers in place of arrays."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, numba.types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def at(self, pointer: Any, step: Any) -> Any:
        return self.builder.gep(pointer, [_INT(step) if isinstance(step, int) else step])

    def load(self, pointer: Any, lanes: int) -> Any:
        kind = ir.VectorType(_FLOAT, lanes).as_pointer()
        return self.builder.load(self.builder.bitcast(pointer, kind), align=4)

    def store(self, pointer: Any, vector: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=4)

    def pick(self, first: Any, second: Any, lanes: Any) -> Any:
        order = ir.VectorType(_INT, len(lanes))(list(lanes))
        return self.builder.shuffle_vector(first, second, order)

    def between(self, first: Any, second: Any, share: Any) -> Any:
        single = self.load(share, 1)
        rise = self.builder.fsub(second, first)
        rise = self.builder.fmul(rise, self.pick(single, single, [0] * SPAN), flags=["contract"])
        return self.builder.fadd(first, rise, flags=["contract"])


@intrinsic
def sample_ray(
    typing: Any, pixels: Any, strides: Any, places: Any, shares: Any, weights: Any, out: Any
) -> Any:
    """Interpolate `SPAN` channels at each sample of a ray.

    `places` are the samples' upper left pixels, and `strides` lead to the pixels below and to the
    right. `shares` has the parts of those, `PITCH` apart. The first channel goes to `out[PITCH:]`.
    Each step's squared differences, weighted by channel, are added to `out[:PITCH]`.
    """

    def build(*given: Any) -> None:
        code = _Code(*given)
        builder, (pixels, strides, places, shares, weights, out) = code.builder, code.arguments
        below, right = cgutils.unpack_tuple(builder, strides)
        samples = []
        for k in range(STEPS + 2):
            upper = code.at(pixels, builder.load(code.at(places, k)))
            rows = [
                code.between(
                    code.load(row, SPAN),
                    code.load(code.at(row, right), SPAN),
                    code.at(shares, PITCH + k),
                )
                for row in (upper, code.at(upper, below))
            ]
            samples.append(code.between(rows[0], rows[1], code.at(shares, k)))
            code.store(code.at(out, PITCH + k), code.pick(samples[k], samples[k], [0]))
        weights = code.load(weights, SPAN)
        rises = [builder.fsub(samples[k + 2], samples[k]) for k in range(STEPS)]
        sums = [builder.fmul(builder.fmul(rise, weights), rise) for rise in rises]
        sums += [weights.type(None)] * (PITCH - STEPS)
        while len(sums) > PITCH // SPAN:  # add neighbouring lanes, until each step has one
            sums = [
                builder.fadd(*(code.pick(a, b, range(odd, 2 * SPAN, 2)) for odd in (0, 1)))
                for a, b in zip(sums[::2], sums[1::2], strict=True)
            ]
        for index, vector in enumerate(sums):
            place = code.at(out, index * SPAN)
            code.store(place, builder.fadd(code.load(place, SPAN), vector))

    return numba.void(pixels, strides, places, shares, weights, out), build


@intrinsic
def advance(typing: Any, totals: Any, merits: Any, moves: Any) -> Any:
    """Carry the best paths to each step on by one ray, in place.

    `moves` says how far each one's step on the ray before is from its own. That is at most three
    steps, and of equals the smallest radius.
    """

    def build(*given: Any) -> None:
        code = _Code(*given)
        builder, (totals, merits, moves) = code.builder, code.arguments
        before = code.load(totals, PITCH)

        def full(value: float) -> Any:
            return before.type([float(value)] * PITCH)

        def offer(move: int) -> Any:
            lanes = [k if 0 <= k < PITCH else PITCH for k in range(move, PITCH + move)]
            return builder.fsub(code.pick(before, full(BARRED), lanes), full(STIFFNESS * move**2))

        def best_of(low: int, high: int) -> tuple[Any, Any]:
            if low == high:
                return offer(low), ir.VectorType(_INT, PITCH)([low] * PITCH)
            middle = (low + high) // 2
            (first, one), (second, other) = best_of(low, middle), best_of(middle + 1, high)
            better = builder.fcmp_ordered(">", second, first)
            # A comparison of its own makes this one instruction, which the next ray waits for.
            most = builder.select(builder.fcmp_ordered(">", first, second), first, second)
            return most, builder.select(better, other, one)

        best, move = best_of(-3, 3)
        code.store(totals, builder.fadd(best, code.load(merits, PITCH)))
        code.store(moves, move)

    return numba.void(totals, merits, moves), build
