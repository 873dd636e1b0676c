"""Subgraphs, variables, tables, signatures and Flex operators."""

import tempfile

import numpy as np
import tensorflow as tf
from model import FIXTURES, NONE, TANH, Graph, case, filled, normal, options, record
from tensorflow.lite.tools import flatbuffer_utils


def handle(g, name):
    return g.op("VAR_HANDLE", [], options("VarHandle", container="", sharedName=name), "resource")


def read(g, name):
    return g.op("READ_VARIABLE", [handle(g, name)], to="float32")


def assign(g, name, value):
    g.op("ASSIGN_VARIABLE", [handle(g, name), value], to=[])


def initializer(g):
    once = Graph(g)
    g.op("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=once.index), [])
    return once


@case
def variables(name):
    """One variable is assigned in a branch and in a loop, and read by the loop's condition."""
    g = Graph()
    x, once = g.input("x", [3]), initializer(g)
    assign(once, "total", np.float32([0.5, 1, 2]))
    assign(once, "gain", np.float32([2, 3, 4]))
    g.show("MUL", [read(g, "total"), x])

    then, otherwise, test, body = (Graph(g) for _ in range(4))
    given = then.input("x", [3])
    assign(then, "total", then.show("ADD", [read(then, "total"), given]))
    otherwise.show("MUL", [read(otherwise, "gain"), otherwise.input("x", [3])])
    positive = g.op("GREATER", [g.op("SLICE", [x, [0], [1]]), 0.0], to="bool")
    g.show(
        "IF", [positive, x], options("If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index), "float32"
    )

    test.input("count", [], "int32")
    test.show("LESS", [test.op("SUM", [read(test, "total"), 0], options("Reducer")), 100.0], to="bool")
    body.show("ADD", [body.input("count", [], "int32"), 1])
    assign(body, "total", body.op("MUL", [read(body, "total"), read(body, "gain")]))
    g.show("WHILE", [0], options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index))
    g.output(read(g, "total"))
    record(name, g, [{"x": np.float32(x)} for x in ([1, 2, 3], [-1, 2, 3], [200, 0, 1])])


@case
def tables(name):
    g = Graph()
    keys, once = g.input("keys", [None], "int64"), initializer(g)

    def table(graph, number):
        types = {"keyDtype": [4, 5][number], "valueDtype": [5, 4][number]}
        return graph.op("HASHTABLE", [], options("Hashtable", tableId=number, **types), "resource")

    once.op("HASHTABLE_IMPORT", [table(once, 0), np.int64([7, 2, 9]), ["seven", "two", "été"]], to=[])
    once.op("HASHTABLE_IMPORT", [table(once, 1), ["été", "two", "none"], np.int64([30, 20, -5])], to=[])
    words = g.op("HASHTABLE_FIND", [table(g, 0), keys, ["none"]], to="string")
    g.show("HASHTABLE_FIND", [table(g, 1), words, np.int64([-1])], to="int64")
    g.show("HASHTABLE_SIZE", [table(g, 0)], to="int64")
    record(name, g, [{"keys": np.int64([9, 3, 7, 2])}], convert={"opset": 19})


@case
def composite(name):
    g = Graph()
    x, body = g.input("x", [2, 3]), Graph(g)
    given = body.input("x", [2, 3])
    body.show("MUL", [given, body.op("LOGISTIC", [given])])
    settings = filled("StableHLOCompositeOptions", name="swish", decompositionSubgraphIndex=body.index)
    settings.compositeAttributes = [0, 0, 1, 0, 0, 36, 1]
    g.show("STABLEHLO_COMPOSITE", [x], settings)
    record(name, g, [{"x": normal(2, 3)}])


def convert(signatures, flex=False):
    module = tf.Module()
    module.functions = signatures
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, {key: each.get_concrete_function() for key, each in signatures.items()})
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if flex:
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
            converter._experimental_lower_tensor_list_ops = False
        return converter.convert()


@case
def signatures(name):
    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def double(x):
        return {"doubled": 2 * x}

    @tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([], tf.int32)])
    def grow(rows, times):
        def step(i, grown):
            return i + 1, tf.concat([grown, tf.cond(i % 2 > 0, lambda: grown[-1:] * 2, lambda: rows + 1)], 0)

        shapes = [tf.TensorShape([]), tf.TensorShape([None, 2])]
        grown = tf.while_loop(lambda i, _: i < times, step, [0, rows], shapes)[1]
        return {"grown": grown, "count": tf.shape(grown)[0]}

    feeds = [{"rows": normal(rows, 2), "times": np.array(times, np.int32)} for rows, times in [(1, 0), (2, 3)]]
    record(name, convert({"serving_default": double, "grow": grow}), feeds, "grow")


@case
def stale_signature(name):
    """Its signature names a tensor within the graph, as in Teachable Machine's quantised models."""
    run = tf.function(lambda x: {"y": tf.tanh(tf.abs(x))}, input_signature=[tf.TensorSpec([2, 3])])
    model = flatbuffer_utils.convert_bytearray_to_object(convert({"serving_default": run}))
    model.signatureDefs[0].inputs[0].tensorIndex = int(model.subgraphs[0].operators[0].outputs[0])
    stale = flatbuffer_utils.convert_object_to_bytearray(model)
    model.signatureDefs = []
    record(name, flatbuffer_utils.convert_object_to_bytearray(model), [{"serving_default_x:0": normal(2, 3)}])
    (FIXTURES / "tflite" / name / "model.tflite").write_bytes(stale)


@case
def flex(name):
    @tf.function(input_signature=[tf.TensorSpec([None, 3, 4])])
    def run(x):
        steps, state = tf.TensorArray(tf.float32, tf.shape(x)[0], element_shape=[3, 4]), tf.zeros([3, 4])
        for i in tf.range(tf.shape(x)[0]):
            state = tf.math.erf(state + x[i])
            steps = steps.write(i, state)
        patches = tf.image.extract_patches(x[..., None], [1, 2, 2, 1], [1, 1, 2, 1], [1, 1, 1, 1], "VALID")
        spectrum = tf.signal.rfft(x) * np.complex64([1, 2j, 0.5 - 1j])
        return {"steps": steps.stack(), "patches": patches, "filtered": tf.signal.irfft(spectrum)}

    record(name, convert({"serving_default": run}, flex=True), [{"x": normal(rows, 3, 4)} for rows in (1, 3)])


@case
def flex_arrays(name):
    """TensorFlow 1's TensorArrays, and an operator with results that nothing reads."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [3, 2], "x")
        raw = tf.raw_ops
        handle, flow = raw.TensorArrayV3(size=3, dtype=tf.float32)

        def step(i, flow):
            return i + 1, raw.TensorArrayWriteV3(handle=handle, index=i, value=x[2 - i] * 2, flow_in=flow)

        flow = tf.while_loop(lambda i, _: i < 3, step, [0, flow])[1]
        rows = raw.TensorArrayGatherV3(handle=handle, indices=[0, 1, 2], flow_in=flow, dtype=tf.float32)
        halves = tf.cast(x[None, None], tf.float16)
        normalized = v1.nn.fused_batch_norm(halves, *np.abs(normal(4, 2)), is_training=False)[0]
        outputs = [rows, tf.cast(normalized, tf.float32), tf.bitcast(x, tf.int32)]
        converter = v1.lite.TFLiteConverter.from_session(session, [x], outputs)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        content = converter.convert()
    # One result is rounded to float16.
    record(name, content, [{"x": normal(3, 2)}], rtol=2e-3)


@case
def refused(name):
    """No interpreter runs it, so it has no data, and lies beside the cases."""
    g = Graph()
    x, test, body = g.input("x", [4, 4]), Graph(g), Graph(g)
    test.show("LESS", [test.op("SUM", [test.input("x", [4, 4]), [0, 1]]), 1.0], to="bool")
    body.show("FlexSvd", [body.op("NEG", [body.input("x", [4, 4])])])
    loop = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    g.show("WHILE", [g.op("SecretSauce", [x])], loop)
    g.show("STABLEHLO_CBRT", [x])
    g.show("ADD", [x, x], options("Add", TANH))
    g.show("LSTM", [x], options("LSTM", NONE))
    (FIXTURES / f"{name}.tflite").write_bytes(g.bytes())
