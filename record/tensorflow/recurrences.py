"""Records the recurrences on whose edges raising to RNN, GRU or LSTM could change a result. Needs TensorFlow."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tf_keras as keras
from case import fresh_folder, write_case

v1 = tf.compat.v1
cells = v1.nn.rnn_cell
ORACLE = f"tensorflow {tf.__version__}"
FAMILY = "recurrences"
WIDTH, UNITS = 2, 3
STAYS = {"has": ["Scan"], "lacks": ["LSTM", "GRU", "Loop"]}
random = np.random.default_rng(0)


def becomes(operator, *lacks):
    return {"has": [operator], "lacks": ["Scan", "Loop", *lacks]}


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def sequence(steps=None):
    return v1.placeholder(tf.float32, [None, steps, WIDTH], "x")


def state(name):
    return v1.placeholder(tf.float32, [None, UNITS], name)


def lengths():
    return v1.placeholder(tf.int32, [None], "n")


def ragged(steps, rows, *states):
    fed = {name: normal(len(rows), UNITS) for name in states}
    return {"x": normal(len(rows), steps, WIDTH), "n": np.array(rows, np.int32), **fed}


def record_graph(name, build, feeds, expect, shift=0.0, **options):
    """Freezes the graph that `build` makes, with seeded weights around `shift`."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        v1.disable_control_flow_v2()
        outputs = [tf.identity(value, f"y{i}") for i, value in enumerate(tf.nest.flatten(build()))]
        for variable in v1.global_variables():
            variable.load(normal(*variable.shape) * 0.7 + shift, session)
        feeds = [{f"{key}:0": value for key, value in feed.items()} for feed in feeds]
        sets = [(feed, session.run({y.name: y for y in outputs}, feed)) for feed in feeds]
        frozen = v1.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), [y.op.name for y in outputs]
        )
    folder = fresh_folder(FAMILY, name)
    (folder / "model.pb").write_bytes(frozen.SerializeToString(deterministic=True))
    options["outputs"] = [y.name for y in outputs]
    write_case(folder, "model.pb", sets, ORACLE, options, expect=expect)


def unroll(cell, steps=None, **options):
    return v1.nn.dynamic_rnn(cell, sequence(steps), dtype=tf.float32, **options)


def record_lengths():
    # A row of no steps keeps its initial state, where the operators give zeros.
    record_graph(
        "row-of-no-steps",
        lambda: unroll(
            cells.LSTMCell(UNITS),
            sequence_length=lengths(),
            initial_state=cells.LSTMStateTuple(state("c"), state("h")),
        ),
        [ragged(4, [4, 0, 2], "c", "h"), ragged(3, [0, 0], "c", "h")],
        becomes("LSTM"),
    )
    # The loop takes min(T, max(1, max(lengths))) steps, and pads the rest.
    record_graph(
        "fewer-steps-than-slices",
        lambda: unroll(cells.MultiRNNCell([cells.GRUCell(4), cells.BasicRNNCell(UNITS)]), sequence_length=lengths()),
        [ragged(5, [2, 3]), ragged(3, [0, 0, 0]), ragged(3, [7, -1, 1])],
        {"has": ["GRU", "RNN"], "lacks": ["Scan", "Loop", "Pad"]},
    )
    record_graph(
        "two-directions",
        lambda: v1.nn.bidirectional_dynamic_rnn(
            cells.GRUCell(UNITS), cells.GRUCell(UNITS), sequence(), lengths(), state("f"), state("b")
        ),
        [ragged(5, [2, 0, 4], "f", "b"), ragged(2, [2, 1], "f", "b")],
        becomes("GRU", "ReverseSequence", "Pad"),
    )
    record_graph(
        "projection",
        lambda: unroll(cells.LSTMCell(4, use_peepholes=True, num_proj=UNITS), sequence_length=lengths()),
        [ragged(4, [3, 0, 1]), ragged(2, [2])],
        becomes("LSTM"),
    )


def record_no_steps():
    def loop(cell):
        x = tf.transpose(sequence(), [1, 0, 2])

        def step(t, h):
            return t + 1, cell(x[t], h)[1]

        return v1.while_loop(lambda t, _: t < tf.shape(x)[0], step, [0, state("h")])[1]

    feeds = [{"x": normal(2, steps, WIDTH), "h": normal(2, UNITS)} for steps in (0, 3)]
    record_graph("no-steps-gru", lambda: loop(cells.GRUCell(UNITS)), feeds, becomes("GRU"))
    record_graph("no-steps-scan", lambda: loop(cells.GRUCell(UNITS, activation=tf.sin)), feeds, STAYS)


def record_masks():
    def masked():
        layer = keras.layers.Bidirectional(keras.layers.GRU(UNITS, return_sequences=True, return_state=True))
        return layer(sequence(), mask=v1.placeholder(tf.bool, [None, None], "mask"))

    def feed(*rows):
        return {"x": normal(len(rows), len(rows[0]), WIDTH), "mask": np.array(rows, bool)}

    shapes = {"x:0": ["B", "T", WIDTH], "mask:0": ["B", "T"]}
    record_graph("mask-with-gaps", masked, [feed([1, 0, 1, 1], [0, 0, 1, 0])], STAYS, shapes=shapes)
    padded = [feed([1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]), feed([1, 0])]
    record_graph("mask-right-padded", masked, padded, becomes("GRU"), shapes=shapes, assumeRightPadded=True)


def record_cell_clips():
    # With these weights and inputs every gate is open, so the cell state grows by nearly 1 a step.
    for name, steps, expect in [("clip-out-of-reach", 3, becomes("LSTM")), ("clip-reached", 4, STAYS)]:
        feeds = [{"x": np.abs(normal(2, steps, WIDTH))}]
        record_graph(name, lambda steps=steps: unroll(cells.LSTMCell(UNITS, cell_clip=3.0), steps), feeds, expect, 2.0)


def record_habits():
    """Ways of writing a recurrence that hide it."""

    def dropped():
        keep = v1.placeholder_with_default(1.0, [])
        stack = [cells.DropoutWrapper(cell(UNITS), keep, keep, keep) for cell in (cells.LSTMCell, cells.GRUCell)]
        return unroll(cells.MultiRNNCell(stack), sequence_length=lengths())[0]

    def static(run, *made):
        return run(*made, tf.unstack(sequence(4), axis=1), dtype=tf.float32, sequence_length=lengths())

    def packed():
        cell, x = cells.LSTMCell(UNITS, state_is_tuple=False), tf.transpose(sequence(), [1, 0, 2])
        return tf.scan(lambda both, row: cell(row, both)[1], x, tf.zeros([tf.shape(x)[1], 2 * UNITS]))[:, :, UNITS:]

    feeds = [ragged(4, [3, 0, 1]), ragged(4, [4, 2]), ragged(4, [0])]
    record_graph("dropout-kept", dropped, feeds, becomes("LSTM", "Pad", "RandomUniformLike"))
    record_graph(
        "static-lengths", lambda: static(v1.nn.static_rnn, cells.LSTMCell(UNITS)), feeds, becomes("LSTM", "If", "Tanh")
    )
    record_graph(
        "static-lengths-both-ways",
        lambda: tf.stack(
            static(v1.nn.static_bidirectional_rnn, cells.BasicLSTMCell(UNITS), cells.BasicLSTMCell(UNITS))[0]
        ),
        feeds,
        becomes("LSTM", "If", "Tanh", "ReverseSequence"),
    )
    record_graph("packed-state", packed, [{"x": normal(2, 4, WIDTH)}, {"x": normal(1, 3, WIDTH)}], becomes("LSTM"))


def record_tflite():
    """TFLite has no fused GRU, and no lists: its While splices each output into a tensor."""
    x = keras.Input([4, WIDTH], batch_size=1, name="x")
    both = keras.layers.Bidirectional(keras.layers.GRU(UNITS, return_sequences=True))(x)
    model = keras.Model(x, keras.layers.SimpleRNN(UNITS, name="y")(both))
    model.set_weights([normal(*weights.shape) * 0.7 for weights in model.get_weights()])
    folder = fresh_folder(FAMILY, "tflite-while")
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    run = tf.lite.Interpreter(str(folder / "model.tflite")).get_signature_runner()
    feed = {"x": normal(1, 4, WIDTH)}
    write_case(folder, "model.tflite", [(feed, run(**feed))], ORACLE, expect=becomes("GRU", "Concat"))


if __name__ == "__main__":
    record_lengths()
    record_no_steps()
    record_masks()
    record_cell_clips()
    v1.enable_control_flow_v2()
    record_tflite()
    record_habits()
