"""The fused recurrent operators. Most run twice on one state, so that the second shows what the first left."""

import numpy as np
from model import NONE, RELU, RELU6, TANH, Graph, case, normal, options, record

BATCH, STEPS, WIDTH, CELLS = 2, 4, 3, 5
LOOPLESS = {"lacks": ["Scan", "Loop"]}


def lstm_weights(coupled=False, peepholes=False, projection=None, diagonal=False, biases=None, width=WIDTH):
    """The seventeen operands of one direction."""
    recurrent = [CELLS] if diagonal else [CELLS, projection or CELLS]

    def gates(*shape):
        return [None if coupled and i == 0 else normal(*shape, scale=0.5) for i in range(4)]

    return [
        *gates(CELLS, width),
        *gates(*recurrent),
        *(gates(CELLS)[:3] if peepholes else [None] * 3),
        *(biases or gates(CELLS)),
        *([normal(projection, CELLS), normal(projection)] if projection else [None] * 2),
    ]


def lstm_operands(g, x, norm=False, **variant):
    state = [g.variable(BATCH, variant.get("projection") or CELLS), g.variable(BATCH, CELLS)]
    norms = [None if not norm or (variant.get("coupled") and i == 0) else 1 + normal(CELLS) / 4 for i in range(4)]
    return [x, *lstm_weights(**variant), *state, *norms]


def twice(g, *args):
    for _ in range(2):
        g.show(*args)


def sequences(*shape):
    return [{"x": normal(*shape, scale=scale)} for scale in (1, 2)]


def sequence_lstm(activation=TANH, **fields):
    return options("UnidirectionalSequenceLSTM", activation, **fields)


@case
def lstm_fused(name):
    g, op = Graph(), "UNIDIRECTIONAL_SEQUENCE_LSTM"
    x = g.input("x", [BATCH, STEPS, WIDTH])
    g.show(op, lstm_operands(g, x), sequence_lstm(cellClip=10))
    twice(g, op, lstm_operands(g, x, peepholes=True, coupled=True), sequence_lstm())
    g.show(op, lstm_operands(g, g.op("TRANSPOSE", [x, [1, 0, 2]]), peepholes=True), sequence_lstm(RELU, timeMajor=True))
    twice(g, "LSTM", lstm_operands(g, g.op("SUM", [x, 1], options("Reducer")))[:20], options("LSTM", TANH))
    # Only from a state that is known is the clip out of reach.
    record(name, g, sequences(BATCH, STEPS, WIDTH), options={"resetState": True}, expect={"has": ["LSTM"], **LOOPLESS})


@case
def lstm_cell_clip(name):
    """Gates held open fill the cell to the clip. It then drains, and the outputs tell how full it was."""
    g = Graph()
    x = g.input("x", [BATCH, 30, 1])
    operands = lstm_operands(g, x, width=1, biases=[6 + normal(CELLS) / 4, 6 + normal(CELLS) / 4, *normal(2, CELLS)])
    operands[3] = np.full((CELLS, 1), 3, np.float32)
    g.show("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, sequence_lstm(cellClip=10))
    free = [*operands[:18], g.variable(BATCH, CELLS), g.variable(BATCH, CELLS)]
    g.show("UNIDIRECTIONAL_SEQUENCE_LSTM", free, sequence_lstm())
    signs = np.float32([1] * 16 + [-1] * 14)[:, None] * np.float32([[[1]], [[-1]]])
    [(_, outputs)] = record(name, g, [{"x": signs + normal(BATCH, 30, 1) / 8}])
    clipped, unclipped = outputs.values()
    assert np.abs(clipped - unclipped).max() > 0.5


@case
def lstm_variants(name):
    g, op = Graph(), "UNIDIRECTIONAL_SEQUENCE_LSTM"
    x = g.input("x", [BATCH, STEPS, WIDTH])
    twice(g, op, lstm_operands(g, x, projection=2, peepholes=True), sequence_lstm(cellClip=0.7, projClip=0.8))
    g.show(op, lstm_operands(g, x, norm=True, peepholes=True), sequence_lstm())
    g.show(op, lstm_operands(g, x, norm=True, coupled=True, projection=4), sequence_lstm())
    g.show(op, lstm_operands(g, x, diagonal=True), sequence_lstm(diagonalRecurrentTensors=True))
    g.show(op, lstm_operands(g, x), sequence_lstm(RELU6))
    record(name, g, sequences(BATCH, STEPS, WIDTH))


@case
def lstm_stack(name):
    """The first layer is diagonal and projected. After the second, operators overwrite a variable tensor."""
    g, op = Graph(), "UNIDIRECTIONAL_SEQUENCE_LSTM"
    x = g.input("x", [BATCH, STEPS, WIDTH])
    operands = lstm_operands(g, x, diagonal=True, projection=CELLS)
    below = g.show(op, operands, sequence_lstm(diagonalRecurrentTensors=True), shape=[BATCH, STEPS, CELLS])
    above = g.show(op, lstm_operands(g, below, width=CELLS), sequence_lstm())
    total = g.variable(BATCH, STEPS, CELLS)
    for _ in range(2):
        g.op("TANH", [g.show("ADD", [total, above])])
        g.table.operators[-1].outputs = [total.index]
    record(name, g, sequences(BATCH, STEPS, WIDTH))


@case
def lstm_bidirectional(name):
    g = Graph()
    x = g.input("x", [BATCH, STEPS, WIDTH])
    other, by_time = g.op("TANH", [x]), g.op("TRANSPOSE", [x, [1, 0, 2]])
    for source, auxiliary, fields in [
        (x, [None] * 9, {"timeMajor": False}),
        (by_time, [None] * 9, {"timeMajor": True, "mergeOutputs": True, "cellClip": 0.5}),
        (x, [other, *normal(8, CELLS, WIDTH)], {"timeMajor": False}),
        (x, [other, *[None] * 8], {"timeMajor": False}),
    ]:
        operands = [source, *lstm_weights(), *lstm_weights(), *[g.variable(BATCH, CELLS) for _ in range(4)], *auxiliary]
        results = ["float32"] * (1 if "mergeOutputs" in fields else 2)
        g.show("BIDIRECTIONAL_SEQUENCE_LSTM", operands, options("BidirectionalSequenceLSTM", TANH, **fields), results)
    record(name, g, sequences(BATCH, STEPS, WIDTH))


def rnn_operands(g):
    return [normal(CELLS, WIDTH), normal(CELLS, CELLS, scale=0.4), normal(CELLS), g.variable(BATCH, CELLS)]


@case
def rnn(name):
    g, op = Graph(), "UNIDIRECTIONAL_SEQUENCE_RNN"
    x = g.input("x", [BATCH, STEPS, WIDTH])
    other, by_time = g.op("TANH", [x]), g.op("TRANSPOSE", [x, [1, 0, 2]])
    twice(g, "RNN", [g.op("SUM", [x, 1], options("Reducer")), *rnn_operands(g)], options("RNN", RELU))
    twice(g, op, [x, *rnn_operands(g)], options("SequenceRNN", TANH))
    twice(g, op, [by_time, *rnn_operands(g)], options("SequenceRNN", RELU6, timeMajor=True))
    for source, auxiliary, activation, fields in [
        (by_time, [None] * 3, NONE, {"timeMajor": True, "mergeOutputs": True}),
        (x, [other, *normal(2, CELLS, WIDTH)], TANH, {}),
        (x, [other, None, None], TANH, {}),
        (by_time, [g.op("TANH", [by_time]), None, None], TANH, {"timeMajor": True, "mergeOutputs": True}),
    ]:
        operands = [source, *rnn_operands(g), *rnn_operands(g), *auxiliary]
        settings = options("BidirectionalSequenceRNN", activation, **fields)
        twice(g, "BIDIRECTIONAL_SEQUENCE_RNN", operands, settings, ["float32"] * (1 if fields else 2))
    record(name, g, sequences(BATCH, STEPS, WIDTH), expect={"has": ["RNN"]})


@case
def svdf(name):
    g = Graph()
    frames = g.op("UNPACK", [g.input("x", [STEPS, BATCH, WIDTH])], options("Unpack", num=STEPS), ["float32"] * STEPS)
    for rank, bias, activation in [(2, normal(3), RELU), (1, None, NONE)]:
        operands = [normal(6, WIDTH), normal(6, 3), bias, g.variable(BATCH, 18)]
        for frame in frames:
            g.show("SVDF", [frame, *operands], options("SVDF", activation, rank=rank))
    record(name, g, sequences(STEPS, BATCH, WIDTH))
