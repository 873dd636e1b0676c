"""CNTK's part in the test that takes the same cells from every framework."""

import cntk as C
import same_cell
from recorder import MODEL, ORACLE, time_major


def lstm():
    cell = C.layers.LSTM(same_cell.HIDDEN)
    y = C.layers.Recurrence(cell)(C.sequence.input_variable(same_cell.INPUTS, name="x"))
    block = y.find_by_name("W", depth=-1), y.find_by_name("H", depth=-1), y.find_by_name("b", depth=-1)
    for index, value in enumerate(same_cell.weights("lstm", "icfo")):
        block[index].value = value
    return y


def gru():
    W, R, b = (C.parameter(init=value) for value in same_cell.weights("gru", "zrn"))
    inner_bias, size = C.parameter(init=same_cell.inner_bias()), same_cell.HIDDEN
    h = C.placeholder(size)
    xz, xr, xn, hz, hr, hn = (
        whole[gate * size : (gate + 1) * size]
        for whole in [C.times(C.sequence.input_variable(same_cell.INPUTS, name="x"), W) + b, C.times(h, R)]
        for gate in range(3)
    )
    z, r = C.sigmoid(xz + hz), C.sigmoid(xr + hr)
    y = (1 - z) * C.tanh(xn + r * (hn + inner_bias)) + z * h
    return y.replace_placeholders({h: C.sequence.past_value(y).output})


def record():
    for kind, build in [("lstm", lstm), ("gru", gru)]:
        folder, model = same_cell.folder_for("cntk", kind), C.alias(build(), name="y")
        model.save(str(folder / MODEL))
        results = [time_major(model.eval({model.arguments[0]: list(x)})) for x in same_cell.inputs(batch_first=True)]
        same_cell.write(folder, kind, MODEL, ORACLE, ("x", "y"), results)
