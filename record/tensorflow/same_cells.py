"""Records the cells of record/same_cell.py in TensorFlow, Keras, TFLite and ONNX. Needs onnx and onnxruntime too."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import keras
import numpy as np
import onnx
import onnxruntime
import same_cell
import tensorflow as tf
import tf_keras
from onnx import helper, numpy_helper
from same_cell import HIDDEN, INPUTS

v1 = tf.compat.v1


def biases(kind, bias):
    """Those of the input and of the state, for an order of gates that ends with the GRU's candidate."""
    inner = np.zeros_like(bias)
    if kind == "gru":
        inner[-HIDDEN:] = same_cell.inner_bias()
    return np.stack([bias, inner])


class ResetAfter(v1.nn.rnn_cell.RNNCell):
    state_size = output_size = HIDDEN

    def call(self, x, h):
        W, R, bias = same_cell.weights("gru", "zrn")
        xz, xr, xn = tf.split(x @ W + bias, 3, 1)
        hz, hr, hn = tf.split(h @ R, 3, 1)
        z, r = tf.sigmoid(xz + hz), tf.sigmoid(xr + hr)
        h = (1 - z) * tf.tanh(xn + r * (hn + same_cell.inner_bias())) + z * h
        return h, h


def record_tensorflow(kind):
    """A frozen graph of dynamic_rnn, whose loop is made of Switch and Merge."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        v1.disable_control_flow_v2()
        cell = v1.nn.rnn_cell.LSTMCell(HIDDEN, forget_bias=0.0) if kind == "lstm" else ResetAfter()
        x = v1.placeholder(tf.float32, [None, None, INPUTS], "x")
        y = tf.identity(v1.nn.dynamic_rnn(cell, x, dtype=tf.float32, time_major=True)[0], "y")
        if kind == "lstm":
            W, R, bias = same_cell.weights(kind, "icfo")
            for variable, value in zip(v1.global_variables(), (np.concatenate([W, R]), bias), strict=True):
                variable.load(value, session)
        outputs = [session.run(y, {x: steps}) for steps in same_cell.inputs()]
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
        v1.enable_control_flow_v2()
    folder = same_cell.folder_for("tensorflow", kind)
    (folder / "model.pb").write_bytes(frozen.SerializeToString(deterministic=True))
    oracle = f"tensorflow {tf.__version__}"
    same_cell.write(folder, kind, "model.pb", oracle, ("x:0", "y:0"), outputs, options={"outputs": ["y:0"]})


def keras_model(library, kind, steps=None, batch=None):
    x = library.Input((steps, INPUTS), batch_size=batch, name="x")
    layer = getattr(library.layers, kind.upper())(HIDDEN, return_sequences=True, name="y")
    model = library.Model(x, layer(x))
    W, R, bias = same_cell.weights(kind, same_cell.GATES[kind])
    layer.set_weights([W, R, bias if kind == "lstm" else biases(kind, bias)])
    return model


def record_keras(kind):
    folder, model = same_cell.folder_for("keras", kind), keras_model(keras, kind)
    model.save(folder / "model.keras")
    outputs = [np.asarray(model(x)) for x in same_cell.inputs(batch_first=True)]
    same_cell.write(folder, kind, "model.keras", f"keras {keras.__version__}", ("x", "y"), outputs, batch_first=True)


def record_tflite(kind):
    """The converter wants fixed sizes, so there is one set of data. It fuses the LSTM, and leaves the GRU a loop."""
    folder, model = same_cell.folder_for("tflite", kind), keras_model(tf_keras, kind, *same_cell.SIZES[0])
    content = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    (folder / "model.tflite").write_bytes(content)
    outputs = [tf.lite.Interpreter(model_content=content).get_signature_runner()(x=same_cell.inputs(True)[0])["y"]]
    same_cell.write(folder, kind, "model.tflite", f"tflite {tf.__version__}", ("x", "y"), outputs, batch_first=True)


def record_onnx(kind):
    W, R, bias = same_cell.weights(kind, {"lstm": "iofc", "gru": "zrn"}[kind])
    arrays = {"W": W.T[None], "R": R.T[None], "B": biases(kind, bias).reshape(1, -1), "axes": np.array([1])}
    form = {"linear_before_reset": 1} if kind == "gru" else {}
    nodes = [
        helper.make_node(kind.upper(), ["x", "W", "R", "B"], ["directions"], hidden_size=HIDDEN, **form),
        helper.make_node("Squeeze", ["directions", "axes"], ["y"]),
    ]
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["T", "N", width])
        for name, width in (("x", INPUTS), ("y", HIDDEN))
    )
    graph = helper.make_graph(nodes, kind, [x], [y], [numpy_helper.from_array(a, name) for name, a in arrays.items()])
    content = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8).SerializeToString()
    folder = same_cell.folder_for("onnx", kind)
    (folder / "model.onnx").write_bytes(content)
    outputs = [onnxruntime.InferenceSession(content).run(None, {"x": steps})[0] for steps in same_cell.inputs()]
    same_cell.write(folder, kind, "model.onnx", f"onnxruntime {onnxruntime.__version__}", ("x", "y"), outputs)


for record in (record_onnx, record_keras, record_tflite, record_tensorflow):
    for name in same_cell.GATES:
        record(name)
