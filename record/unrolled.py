"""Records recurrences that TensorFlow and Keras write out step by step, into test/fixtures/unrolled."""

import numpy as np
import tensorflow as tf
import tf_keras as keras
from case import fresh_folder, write_case
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tf_keras.src.layers.rnn import legacy_cells

STEPS, WIDTH, UNITS = 4, 3, 2
layers, rnn = keras.layers, tf.compat.v1.nn
random = np.random.default_rng(0)


def draw(shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def record(name, step, weights, operator, batch=None):
    """`step` maps [batch, time, width] to a list of tensors, and `weights` gives its variables once it has run."""
    function = tf.function(lambda x: [tf.identity(y, name=f"y{i}") for i, y in enumerate(step(x))])
    concrete = function.get_concrete_function(tf.TensorSpec([batch, STEPS, WIDTH], name="x"))
    for variable in weights():
        variable.assign(draw(variable.shape))
    sets = []
    for rows in [batch] if batch else [1, 5]:
        x = draw([rows, STEPS, WIDTH])
        sets.append(({"x": x}, {f"y{i}": y.numpy() for i, y in enumerate(concrete(x))}))
    graph = convert_variables_to_constants_v2(concrete).graph.as_graph_def()
    folder = fresh_folder("unrolled", name)
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    options = {"inputs": ["x"], "outputs": list(sets[0][1])}
    expect = {"has": [operator], "lacks": ["Loop", "Scan", "Sigmoid", "Tanh"]}
    write_case(folder, "model.pb", sets, f"tensorflow {tf.__version__}", options, expect=expect)


def record_layer(name, layer, operator, batch=None):
    layer.build(tf.TensorShape([batch, STEPS, WIDTH]))
    record(name, lambda x: tf.nest.flatten(layer(x)), lambda: layer.weights, operator, batch)


def record_static(name, cells, operator):
    def step(x):
        run = rnn.static_rnn if len(cells) == 1 else rnn.static_bidirectional_rnn
        outputs, *states = run(*cells, tf.unstack(x, axis=1), dtype=tf.float32)
        return [tf.stack(outputs, axis=1), *tf.nest.flatten(states)]

    record(name, step, lambda: [weight for cell in cells for weight in cell.weights], operator)


def main():
    whole = {"unroll": True, "return_sequences": True}
    record_layer("keras-lstm", layers.LSTM(UNITS, return_state=True, **whole), "LSTM")
    record_layer("keras-lstm-one-row", layers.LSTM(UNITS, unroll=True, implementation=1), "LSTM", batch=1)
    record_layer("keras-gru-one-row", layers.GRU(UNITS, go_backwards=True, **whole), "GRU", batch=1)
    record_layer("keras-gru-reset-before", layers.GRU(UNITS, reset_after=False, unroll=True), "GRU")
    record_layer("keras-bidirectional-rnn", layers.Bidirectional(layers.SimpleRNN(UNITS, **whole)), "RNN", batch=2)
    stack = legacy_cells.MultiRNNCell([legacy_cells.LSTMCell(UNITS, use_peepholes=True), legacy_cells.GRUCell(UNITS)])
    record_static("static-stack", [stack], "LSTM")
    record_static("static-bidirectional", [legacy_cells.BasicLSTMCell(UNITS) for _ in range(2)], "LSTM")


if __name__ == "__main__":
    main()
