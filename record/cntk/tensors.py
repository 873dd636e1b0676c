"""Primitives on the static axes."""

import cntk as C
import numpy as np
from recorder import case, outputs, random, randomized, values, weights

L = C.layers


def batch(shape, name="x", **options):
    return C.input_variable(shape, name=name, **options)


def halves(shape):
    """Zeros, ties and negative numbers."""
    return random.randint(-3, 4, shape) / 2


def one_hot(shape):
    return np.eye(shape[-1])[random.randint(shape[-1], size=shape[:-1])]


@case()
def unary():
    x = batch(4)
    names = "negate sigmoid tanh relu exp floor abs sin cos tan asin acos atan sinh cosh asinh atanh ceil round"
    more = "softplus softsign elu selu stop_gradient ones_like"
    results = [getattr(C, name)(x) for name in (names + " " + more).split()]
    return outputs(y=C.splice(*results, C.leaky_relu(x, 0.1), C.hard_sigmoid(x, 2, 0.5), C.dropout(x, 0.5)))


@case(feeds={"x": halves, "y": halves})
def guarded_arithmetic():
    x, y = batch(12), batch(12, "y")
    return outputs(
        log=C.log(x),
        sqrt=C.sqrt(x),
        quotient=x / y,
        power=C.pow(x, 2 * y),
        log_plus=C.log_add_exp(x, y),
        clipped=C.splice(C.clip(x, y, 0.5), C.clip(x, -0.5, 1)),
        chosen=C.element_select(x, y, 7),
        compared=C.splice(*[f(x, y) for f in [C.equal, C.not_equal, C.less, C.less_equal, C.greater, C.greater_equal]]),
    )


@case()
def broadcasting():
    x, m, row = C.sequence.input_variable(3, name="x"), batch((2, 3), "m"), batch((), "row")
    return outputs(
        mixed=x * m + row - weights(4, 1, 1),
        per_row=row * weights(2, 3) + m,
        spliced=C.splice(x, weights(2), C.sequence.broadcast_as(row, x)),
        stretched=C.splice(m, weights(1, 2), C.reshape(row, (1, 1))),
        stacked=C.splice(m, 2 * m, axis=C.Axis.new_leading_axis()),
    )


@case()
def reshaping():
    x = C.sequence.input_variable((2, 3, 4), name="x")
    return outputs(
        ranged=C.reshape(x, (-1, 2), 1, 3),
        flat=C.flatten(x, 1),
        squeezed=C.squeeze(C.expand_dims(x[:, 1:2], 0)),
        picked=C.squeeze(C.expand_dims(x[:, 1:2], 0), 2),
        swapped=C.swapaxes(x, 0, 2),
        permuted=C.transpose(x, (1, 2, 0)),
        sliced=C.slice(x, [1, 2], [-2, 1], [0, -1]),
        strided=C.slice(x, 2, 0, 4, 3),
        backwards=C.slice(x, [1, 2], [0, 1], [0, 4], [-1, -2]),
        deep=C.depth_to_space(C.reshape(x, (4, 2, 3)), 2),
    )


@case(free=[3, 5])
def free_dimension():
    x = batch((C.FreeDimension, 4))
    return outputs(
        reshaped=C.reshape(x, (-1, 2)),
        product=C.times(x, weights(4, 2)),
        pooled=C.reduce_mean(x, axis=0),
        joined=C.splice(x, weights(1, 4), axis=0),
    )


@case()
def padding():
    x, pattern = batch((3, 4)), [(1, 0), (2, 3)]
    return outputs(
        constant=C.pad(x, pattern, C.ops.CONSTANT_PAD, 1.5),
        reflected=C.pad(x, pattern, C.ops.REFLECT_PAD),
        symmetric=C.pad(x, pattern, C.ops.SYMMETRIC_PAD),
    )


@case()
def reductions():
    x = batch((2, 3, 4))
    folds = [C.reduce_sum, C.reduce_mean, C.reduce_max, C.reduce_min, C.reduce_prod, C.reduce_log_sum_exp]
    return outputs(
        along=C.splice(*[fold(x, axis=1) for fold in [*folds, C.argmax, C.argmin]]),
        whole=C.reduce_mean(x),
        several=C.reduce_sum(x, axis=[0, 2], keepdims=False),
        place=C.argmax(x),
        of_batch=C.reduce_mean(x, axis=C.Axis.default_batch_axis()),
        of_all=C.reduce_max(x, axis=C.Axis.all_axes()),
    )


@case(expect={"has": ["Softmax", "LogSoftmax"], "lacks": ["Exp"]})
def softmaxes():
    x = batch((2, 3))
    best = C.top_k(x, 2)
    return outputs(
        whole=C.softmax(x),
        along=C.softmax(x, axis=0),
        logarithm=C.log_softmax(x, axis=1),
        hard=C.hardmax(x),
        best=best.outputs[0],
        places=best.outputs[1],
    )


@case()
def products():
    x, m, v = C.sequence.input_variable((2, 3), name="x"), batch((3, 4), "m"), batch(4, "v")
    return outputs(
        rank_two=C.times(x, weights(2, 3, 4, 2), 2),
        mapped=C.times(x, weights(3, 5), 1, 1),
        both_vary=C.times(x, C.sequence.broadcast_as(m, x)),
        weights_first=C.times(weights(2, 3), m),
        transposed=C.times_transpose(v, weights(2, 4)),
        summed=C.times(C.reshape(x[:, 0], 2), x, 1, C.TIMES_REDUCE_SEQUENCE_AXIS_WITHOUT_INFERRED_INPUT_RANK),
        dot=C.times_transpose(v, 2 * v),
        eye=C.eye_like(v, False),
        cosine=C.cosine_distance(v, C.exp(v)),
    )


@case(feeds={"ids": lambda shape: random.randint(-1, 7, shape), "words": one_hot})
def embeddings():
    ids, words = C.sequence.input_variable(2, name="ids"), batch(5, "words", is_sparse=True)
    valid = C.clip(ids, 0, 4)
    return outputs(
        looked_up=C.times(C.one_hot(ids, 5), weights(5, 3)),
        sparse=C.times(C.one_hot(valid[0], 5, sparse_output=True), weights(5, 3)),
        embedded=randomized(L.Embedding(3)(words)),
        hot=C.one_hot(ids, 5, axis=0),
        gathered=C.gather(weights(5, 2, 2), valid),
    )


@case()
def normalizations():
    x = batch((2, 3, 2))

    def normalized(shape, spatial):
        scale, bias, mean = weights(*shape), weights(*shape), C.constant(values(*shape))
        variance, count = C.constant(values(*shape) + 1.1), C.constant(9)
        return C.batch_normalization(x, scale, bias, mean, variance, spatial, epsilon=0.1, running_count=count)

    return outputs(
        spatial=normalized((2,), True),
        old_shape=normalized((1, 2), True),
        each=normalized((2, 3, 2), False),
        layer=randomized(L.LayerNormalization(epsilon=0.1)(x)),
        local=C.local_response_normalization(x, 1, 1.0, 0.5, 0.75),
    )


@case(rtol=1e-10, atol=1e-10)
def doubles():
    x = C.sequence.input_variable(3, name="x", dtype=np.float64)
    y = C.times(x, C.parameter(init=random.uniform(-1, 1, (3, 2)), dtype=np.float64))
    return outputs(y=C.sequence.last(y * C.sequence.past_value(y)))


@case(feeds={"y": lambda shape: np.resize([np.nan, 4, -1], shape)})
def edges():
    x, y = batch(3), batch(3, "y")
    return outputs(
        cosines=C.splice(*[C.reshape(C.cosine_distance(x * factor, C.exp(x)), 1) for factor in (0, 1e-23, 1e25)]),
        root=C.sqrt(y),
        clipped=C.clip(x, -0.5, y),
    )
