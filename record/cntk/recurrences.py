"""Cycles, and cuDNN's stacks."""

import cntk as C
import numpy as np
from recorder import case, outputs, randomized, weights
from sequences import sequence

L, S = C.layers, C.sequence


def only(operator):
    return {"has": [operator], "lacks": ["Scan", "Loop"]}


@case(lengths=True, expect=only("LSTM"))
def lstm_last():
    return randomized(outputs(y=L.Dense(2)(S.last(L.Recurrence(L.LSTM(3))(sequence())))))


@case(expect=only("LSTM"))
def lstm_peepholes():
    cell = L.LSTM(3, use_peepholes=True, enable_self_stabilization=True)
    return randomized(outputs(y=L.Recurrence(cell, initial_state=(0.1, -0.2))(sequence())))


@case()
def lstm_projection():
    return randomized(outputs(y=L.Recurrence(L.LSTM(2, cell_shape=4), initial_state=0.1)(sequence())))


@case(lengths=True, expect=only("GRU"))
def gru_bidirectional():
    x = sequence()
    return randomized(outputs(y=C.splice(L.Recurrence(L.GRU(3))(x), L.Recurrence(L.GRU(3), go_backwards=True)(x))))


@case(expect=only("LSTM"))
def one_state_feeds_two():
    start = C.input_variable(3, name="start")
    return randomized(outputs(y=L.RecurrenceFrom(L.LSTM(3), go_backwards=True)(start, start, sequence())))


@case(expect=only("RNN"))
def shared_parameters():
    x, W, R = sequence(3), weights(3, 3), weights(3, 3)
    y = L.Recurrence(lambda h, step: C.tanh(C.times(step, W) + C.times(h, R)), initial_state=weights(3))(x)
    return outputs(y=C.times(y, W) + C.times(x, R))


@case(lengths=True)
def distant_steps():
    x, results = sequence(), {}
    for name, delay in [("forwards", S.past_value), ("backwards", S.future_value)]:
        own = C.placeholder(2, x.dynamic_axes)
        far = delay(own, 0.5, 3)
        y = C.sin(x + C.times(far, weights(2, 2)) * delay(own, -1))
        y.replace_placeholders({own: y.output})
        results[name] = C.splice(y, delay(y, 0.5, 3))
    return outputs(**results)


@case(lengths=True)
def folds():
    x = sequence((2, 2))
    return outputs(
        running=L.Recurrence(C.plus)(x),
        scalar=L.Recurrence(C.element_max, go_backwards=True, initial_state=-5)(C.reduce_sum(x)),
    )


@case(free=[3, 5])
def open_state():
    """One state has a free size, and the other starts from another sequence."""

    def cycle(x, start):
        own = C.placeholder()
        y = C.tanh(x + 0.7 * S.future_value(own, start))
        return y.replace_placeholders({own: y.output})

    x, following = sequence((C.FreeDimension, 2)), S.input_variable(2, sequence_axis=C.Axis("next"), name="next")
    return outputs(free=cycle(x, 0.5), adjoined=cycle(sequence(2, "z"), following))


@case()
def attention():
    source = S.input_variable(2, sequence_axis=C.Axis("source"), name="source")
    encoded = L.Recurrence(L.RNNStep(3))(source)
    attend = L.AttentionModel(2)
    W = weights(5, 3)
    x = sequence()
    h = C.placeholder(3, x.dynamic_axes)
    y = C.tanh(C.times(C.splice(x, C.reshape(attend(encoded, h), 3)), W))
    y.replace_placeholders({h: S.past_value(y, S.last(encoded)).output})
    return randomized(outputs(y=y))


def rnn_stack(mode, layers, bidirectional):
    buffer = C.parameter((C.InferredDimension, C.InferredDimension), init=C.glorot_uniform())
    return randomized(outputs(y=C.optimized_rnnstack(sequence(), buffer, 3, layers, bidirectional, mode)))


# OptimizedRNNStack runs only on a GPU. CNTK has its own conversion for the CPU, of every mode but the GRU.
on_cpu = C.misc.convert_optimized_rnnstack


@case(lengths=True, oracle=on_cpu, expect=only("LSTM"))
def stack_lstm():
    return rnn_stack("lstm", 2, True)


@case(oracle=on_cpu, expect=only("RNN"))
def stack_tanh():
    return rnn_stack("rnnTanh", 3, False)


@case(oracle=on_cpu, expect=only("RNN"))
def stack_relu():
    return rnn_stack("rnnReLU", 1, True)


def cudnn_gru(model):
    """The formulas of cuDNN's manual, in which the gates are reset, update and candidate."""
    W, R, input_bias, state_bias = np.split(model.parameters[0].value.ravel(), np.cumsum([9 * 2, 9 * 3, 9]))

    def step(h, x):
        fed, kept = C.times(x, W.reshape(9, 2).T.copy()) + input_bias, C.times(h, R.reshape(9, 3).T.copy()) + state_bias
        reset, update = C.sigmoid(fed[0:3] + kept[0:3]), C.sigmoid(fed[3:6] + kept[3:6])
        return (1 - update) * C.tanh(fed[6:9] + reset * kept[6:9]) + update * h

    return outputs(y=L.Recurrence(step, initial_state=C.constant(0, 3))(sequence()))


@case(oracle=cudnn_gru, expect=only("GRU"))
def stack_gru():
    return rnn_stack("gru", 1, False)
