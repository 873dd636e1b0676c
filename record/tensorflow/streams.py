"""Records models to stream, and to give lengths. Needs TensorFlow."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tf_keras as keras
from case import fresh_folder, write_case
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

layers = keras.layers
ORACLE = f"tensorflow {tf.__version__}"
random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def network(shape, *stack):
    x = y = keras.Input(batch_shape=shape, name="x")
    for layer in stack:
        y = layer(y)
    model = keras.Model(x, layers.Activation("linear", name="y")(y))
    model.set_weights([0.5 * normal(*weights.shape) for weights in model.get_weights()])
    return model


def write_keras(family, name, model, sets):
    folder = fresh_folder(family, name)
    model.save(folder / "model.h5")
    write_case(folder, "model.h5", sets, ORACLE)


def write_graph(family, name, function, shape, sets):
    folder = fresh_folder(family, name)
    traced = tf.function(lambda x: tf.identity(function(x), name="y"))
    frozen = convert_variables_to_constants_v2(
        traced.get_concrete_function(tf.TensorSpec(shape, name="x")), lower_control_flow=False
    )
    (folder / "model.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    named = [tuple({f"{key}:0": array for key, array in side.items()} for side in sides) for sides in sets]
    write_case(folder, "model.pb", named, ORACLE, {"inputs": ["x:0"], "outputs": ["y:0"]})


def calls(function, *shape, count=1):
    return [({"x": x}, {"y": function(x).numpy()}) for x in normal(count, *shape)]


def whole_sequences():
    def causal(steps):
        return network(
            (None, steps, 3),
            layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"),
            layers.Conv1D(5, 3, strides=2),
            layers.MaxPool1D(2),
            layers.UpSampling1D(2),
            layers.GRU(4, return_sequences=True),
            layers.TimeDistributed(layers.Dense(2)),
        )

    for name, steps in (("causal", None), ("causal-fixed", 48)):
        model = causal(steps)
        write_keras("streams", name, model, calls(model, 2, 48, 3))
    model = causal(None)
    write_graph("streams", "causal-graph", model, [None, None, 3], calls(model, 2, 48, 3))

    def spectrogram(x):
        return tf.abs(tf.signal.stft(x, 16, 6, 16))

    write_graph("streams", "spectrogram", spectrogram, [None, None], calls(spectrogram, 2, 96))


def stateful():
    """The sets are successive calls."""
    model = network(
        (2, 3, 4), layers.LSTM(5, stateful=True, return_sequences=True), layers.LSTM(3, stateful=True), layers.Dense(2)
    )
    write_keras("stateful", "lstm", model, calls(model, 2, 3, 4, count=10))


def lengths():
    """Each set is one row of a batch, alone."""
    model = network(
        (None, None, 3),
        layers.Conv1D(4, 3, padding="same"),
        layers.Bidirectional(layers.GRU(3, return_sequences=True)),
        layers.LSTM(2, go_backwards=True),
    )
    rows = [row for steps in (7, 2, 5) for row in calls(model, 1, steps, 3)]
    write_keras("lengths", "tagger", model, rows)
    write_graph("lengths", "tagger-graph", model, [None, None, 3], rows)


def spelt_out_sizes():
    """TensorFlow computes these layers' paddings and shapes from the length of the sequence."""
    normalize = network((None, None, 5), layers.LayerNormalization())

    def features(x):
        return normalize(tf.abs(tf.signal.stft(x, 8, 4, 8, pad_end=True)))

    write_graph("streams", "padded-spectrogram", features, [None, None], calls(features, 2, 48))


class Smoother(tf.Module):
    """A moving average that does not start at zero, a count of the calls, and a count that no output reads."""

    def __init__(self):
        self.mean, self.calls, self.unread = tf.Variable([1.0, -2.0, 3.0]), tf.Variable(0), tf.Variable(0)

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def __call__(self, x):
        self.mean.assign(0.5 * self.mean + tf.reduce_mean(x, 0))
        self.calls.assign_add(1)
        self.unread.assign_add(2)
        return {"y": x - self.mean / tf.cast(self.calls, tf.float32)}


def assigned_variables():
    """The sets are successive calls, in TensorFlow and in TFLite."""
    smoother, feeds = Smoother(), [{"x": normal(rows, 3)} for rows in (2, 1, 4, 2)]
    folder = fresh_folder("stateful", "variables")
    tf.saved_model.save(smoother, folder / "saved_model", signatures=smoother.__call__)
    (folder / "saved_model" / "fingerprint.pb").unlink()
    write_case(folder, "saved_model", [(each, {"y": smoother(**each)["y"].numpy()}) for each in feeds], ORACLE)

    content = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved_model")).convert()
    run = tf.lite.Interpreter(model_content=content).get_signature_runner()
    folder = fresh_folder("stateful", "tflite")
    (folder / "model.tflite").write_bytes(content)
    write_case(folder, "model.tflite", [(each, run(**each)) for each in feeds], f"TFLite interpreter of {ORACLE}")


def dilations_and_sums():
    """With an open length, TFLite dilates by SPACE_TO_BATCH_ND. `overlap_and_add` shifts its rows by a reshape."""
    convolutions = [layers.Conv1D(3, 3, padding="causal", dilation_rate=rate, activation="relu") for rate in (2, 4)]
    model, feeds = network((1, None, 3), *convolutions), {"x": normal(1, 23, 3)}
    for name in ("dilated", "dilated-int8"):
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        if name.endswith("int8"):
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: [feeds]
        content = converter.convert()
        reference = tf.lite.experimental.OpResolverType.BUILTIN_REF
        run = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=reference).get_signature_runner()
        folder = fresh_folder("streams", name)
        (folder / "model.tflite").write_bytes(content)
        oracle = f"TFLite interpreter of {ORACLE}"
        write_case(folder, "model.tflite", [(feeds, run(**feeds))], oracle, stream={"latency": 0, "growing": 0})

    def summed(x):
        return tf.signal.overlap_and_add(tf.tanh(tf.signal.frame(x, 8, 3)), 3)

    write_graph("streams", "overlap-add", summed, [None, None], calls(summed, 2, 40))


whole_sequences()
stateful()
lengths()
spelt_out_sizes()
assigned_variables()
dilations_and_sums()
