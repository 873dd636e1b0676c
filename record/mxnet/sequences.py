"""Recurrences and control flow."""

import mxnet as mx
import numpy as np
from layers import export
from mxnet import gluon
from recording import case, execute

S, C = mx.sym, mx.sym.contrib


def fused(r, mode, layers=1, bidirectional=False, projection=None, lengths=None):
    """Every shape but that of the parameters is left for the importer to work out."""
    directions, hidden, gates = 1 + bidirectional, 3, {"lstm": 4, "gru": 3}.get(mode, 1)
    width = projection or hidden
    size = sum(
        directions * (gates * hidden * (features + width + 2) + (projection or 0) * hidden)
        for features in [4] + [directions * width] * (layers - 1)
    )
    x = S.var("x") if "x" in r.inputs else r.input("x", "T,N,4", implied=True)
    states = [r.input(f"{mode}_h", f"{layers * directions},N,{width}", implied=True)]
    if mode == "lstm":
        states.append(r.input("lstm_c", f"{layers * directions},N,{hidden}", implied=True))
    operands = dict(zip(("state", "state_cell"), states, strict=False))
    if lengths is not None:
        operands.update(sequence_length=lengths, use_sequence_length=True)
    return S.RNN(
        data=x,
        parameters=r.weight(f"{mode}_parameters", (size,)),
        **operands,
        state_size=hidden,
        num_layers=layers,
        bidirectional=bidirectional,
        mode=mode,
        p=0.5 * (layers > 1),
        state_outputs=True,
        projection_size=projection,
        name=mode,
    )


@case
def fused_lstm(r):
    r.save([fused(r, "lstm", 2, True)], expect={"has": ["LSTM"], "lacks": ["Scan", "Loop"]})


@case
def fused_gru(r):
    r.save([fused(r, "gru", 3, True)], expect={"has": ["GRU"], "lacks": ["Scan", "Loop"]})


@case
def fused_plain(r):
    r.save([fused(r, "rnn_tanh", 2), fused(r, "rnn_relu", 1, True)], expect={"has": ["RNN"], "lacks": ["Scan"]})


@case
def fused_projection(r):
    r.save([fused(r, "lstm", 2, True, projection=2)])


def with_lengths(r, mode, **options):
    """MXNet takes lengths on a GPU only, so the oracle runs each row alone. Steps past a row's end are zero."""
    lengths = r.integers("lengths", "N", 1, "T", dtype="int32", implied=True)
    symbol, twin = fused(r, mode, lengths=lengths, **options), fused(r, mode, **options)

    def run(_, params, feeds):
        rows = []
        for row, length in enumerate(feeds["lengths"]):
            alone = {name: array[:, row : row + 1] for name, array in feeds.items() if name != "lengths"}
            results = execute(twin, params, {**alone, "x": alone["x"][:length]})
            spare = [(0, len(feeds["x"]) - length), (0, 0), (0, 0)]
            rows.append({**results, f"{mode}_output": np.pad(results[f"{mode}_output"], spare)})
        return {name: np.concatenate([row[name] for row in rows], 1) for name in rows[0]}

    r.save([symbol], run=run)


@case
def fused_lengths(r):
    with_lengths(r, "gru", layers=2, bidirectional=True)


@case
def fused_projection_lengths(r):
    with_lengths(r, "lstm", bidirectional=True, projection=2)


@case
def gluon_tagger(r):
    """Gluon joins the parameters in the graph, and starts from zeros whose batch is left to be inferred."""
    net = gluon.nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(gluon.nn.Embedding(6, 3), gluon.rnn.LSTM(2, layout="NTC", bidirectional=True))
        net.add(gluon.rnn.GRU(3, layout="NTC"), gluon.nn.Dense(2, flatten=False))
    r.integers("data", "N,T", 0, 5, implied=True)
    export(r, net, expect={"has": ["LSTM", "GRU"]})


@case
def unrolled_cells(r):
    x = r.input("x", "N,3,2")
    cells = [mx.rnn.LSTMCell(3, prefix="lstm_"), mx.rnn.GRUCell(3, prefix="gru_")]
    outputs = [cell.unroll(3, x, merge_outputs=True)[0] for cell in cells]
    r.save(outputs + [S.concat(S.zeros((0, 2, 2)), x)])


@case
def sequence_operators(r):
    x, rows, lengths = r.input("x", "T,N,2"), r.input("rows", "N,T"), r.integers("lengths", "N", 1, "T")
    given = {"sequence_length": lengths, "use_sequence_length": True}
    r.save(
        [op(x, **options) for op in (S.SequenceMask, S.SequenceLast, S.SequenceReverse) for options in ({}, given)]
        + [S.SequenceMask(rows, axis=1, value=-2, **given), S.SequenceLast(rows, axis=1, **given)]
    )


@case
def foreach(r):
    xs, ys, start = r.input("xs", "T,N,3"), r.input("ys", "T,N,1"), r.input("start", "N,3")
    scale, offset = r.weight("scale", (1, 3)), r.input("offset", "N,3")

    def step(slices, states):
        total = S.tanh(offset + S.broadcast_mul(states[1], scale)) + S.broadcast_mul(slices[1], slices[0])
        return [total * 2, S.sum(total)], [states[1] - states[0], total]

    def rows(matrix, states):
        return C.foreach(lambda row, _: (S.softmax(row), []), matrix, [], name="inner")[0], states

    collected, last = C.foreach(step, [xs, ys], [start, start * 0.5])
    r.save(collected + last + [C.foreach(rows, xs, [], name="outer")[0]])


@case
def foreach_cell(r):
    x, cell = r.input("x", "T,N,2"), gluon.rnn.LSTMCell(3, input_size=2, prefix="cell_")
    for name, parameter in cell.collect_params().items():
        r.weight(name, parameter.shape)
    outputs, states = C.foreach(cell, x, cell.begin_state(func=S.zeros))
    r.save([outputs, *states], expect={"has": ["LSTM"], "lacks": ["Scan"]})


@case
def while_loop(r):
    x, steps = r.input("x", "N,3"), r.integers("steps", "1", 2, 4)

    def step(count, total):
        return [total * 2], [count + 1, S.tanh(total) + x]

    (rows,), (count, total) = C.while_loop(lambda count, _: count < steps, step, [S.zeros((1,)), x * 0.5], 5)
    # MXNet leaves the rows of steps that are not taken unwritten.
    taken = S.where(S.broadcast_lesser(S.arange(5), count), rows, S.zeros_like(rows))
    (all_rows,), last = C.while_loop(lambda count, _: count < 9, step, [S.ones((1,)), x * 2], 3, name="limited")

    def run(symbol, _, feeds):
        """The executor wants every shape ahead of time."""
        results = mx.nd.CachedOp(symbol)(*(mx.nd.array(feeds[name]) for name in symbol.list_inputs()))
        return {name: result.asnumpy() for name, result in zip(symbol.list_outputs(), results, strict=True)}

    r.save([taken, count, total, all_rows, *last], run=run)


@case
def cond(r):
    x, y = r.input("x", "N,3"), r.input("y", "N,3")
    flag = r.input("flag", "1", make=lambda _, sizes: [sizes["N"] - 2])
    r.save(C.cond(flag > 0.5, lambda: [x + y, S.relu(x)], lambda: [y * 2, S.exp(y)]))
