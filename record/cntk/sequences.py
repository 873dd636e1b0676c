"""The sequence axis, outside cycles."""

import cntk as C
import numpy as np
from recorder import case, outputs, random, randomized, weights

L, S = C.layers, C.sequence


def sequence(shape=2, name="x"):
    return S.input_variable(shape, name=name)


@case(lengths=True)
def shifts():
    x, start = sequence(), C.input_variable(2, name="start")
    return outputs(
        past=S.past_value(x),
        future=S.future_value(x, 0.5, 2),
        far=S.past_value(x, weights(2), 6),
        fed=S.future_value(x, start),
        after_itself=S.past_value(x, 2 * x),
        before_itself=S.future_value(x, 2 * x),
    )


@case(lengths=True)
def slices():
    x = sequence()
    return outputs(
        first=S.first(x),
        last=S.last(x),
        inner=S.slice(x, 1, -1),
        late=S.slice(x, -3, -1),
        second=S.slice(x, 1, 2),
        ends=C.splice(S.is_first(x), S.is_last(x)),
    )


@case(lengths=True)
def sequence_reductions():
    x = sequence()
    return outputs(total=S.reduce_sum(x), largest=S.reduce_max(x - 3), shares=S.softmax(x))


def counts(shape):
    flags = random.choice([0, 0, 1, 1, 2, 0.5], shape)
    flags[1] = 1
    return flags


@case(lengths=True, feeds={"flags": counts})
def gathering():
    x, flags = sequence(), sequence((), "flags")
    is_one = C.equal(flags, 1)
    return outputs(
        places=S.where(flags),
        repeated=S.gather(x, flags),
        last_chosen=S.last(S.gather(x, is_one)),
        scattered=S.scatter(S.gather(x, is_one) + 1, is_one),
    )


# CNTK needs one row to fill the axis that becomes a sequence.
@case(lengths=True, feeds={"sizes": lambda shape: np.array([4, 2, 1])[: shape[0]]})
def packing():
    x, row = sequence(), C.input_variable((4, 2), name="row")
    unpacked, mask = S.unpack(x, -2).outputs
    return outputs(
        unpacked=unpacked,
        mask=mask,
        repacked=C.to_sequence_like(unpacked * 2, x),
        made=S.past_value(C.to_sequence(row)),
        cut=S.last(C.to_sequence(row * 2, C.input_variable((), name="sizes"))),
        rebatched=C.to_batch(C.unpack_batch(row) * weights(4, 1)),
    )


@case(lengths=True)
def sequential_convolutions():
    x = sequence(3)
    return randomized(
        outputs(
            shifted=L.Convolution(3, 2, sequential=True, pad=True)(x),
            padded=L.SequentialConvolution(3, 2, pad=True)(x),
            strided=L.SequentialConvolution(2, 2, strides=2)(x),
        )
    )
