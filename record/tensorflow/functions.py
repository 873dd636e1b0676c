"""Records TensorFlow 2 models: SavedModels, frozen functions, and graphs in the form that TF.js reads."""

import contextlib
import json
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

import keras
import numpy as np
import tensorflow as tf
from case import FIXTURES, fresh_folder, write_case
from google.protobuf.json_format import MessageToDict
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.ops import list_ops

ORACLE = f"tensorflow {tf.__version__}"
rng = np.random.default_rng(0)
ROWS, COUNT = tf.TensorSpec([None, 3]), tf.TensorSpec([], tf.int32)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def write_saved_model(module, folder, signatures=None):
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures, options)
    (folder / "fingerprint.pb").unlink()


def save(name, function, specs, feeds, held=(), **details):
    """Each set is the first call after loading."""
    folder, module = fresh_folder("tensorflow", name), tf.Module()
    traced = tf.function(function).get_concrete_function(*specs)
    module.held = [*held, *traced.variables]
    write_saved_model(module, folder, traced)
    loaded = [tf.saved_model.load(str(folder)) for _ in feeds]
    sets = [(feed, m.signatures["serving_default"](**feed)) for m, feed in zip(loaded, feeds, strict=True)]
    write_case(folder, ".", sets, ORACLE, **details)


def signature(name):
    return lambda loaded, feed: loaded.signatures[name](**feed)


def save_zipped(name, module, signatures, run, feeds):
    """As one file, which takes less room than a SavedModel's folders do. `run` calls the loaded model."""
    folder = fresh_folder("tensorflow", name)
    with tempfile.TemporaryDirectory() as scratch:
        write_saved_model(module, Path(scratch), signatures)
        loaded = tf.saved_model.load(scratch)
        with zipfile.ZipFile(folder / "model.zip", "w") as archive:
            for path in sorted(path for path in Path(scratch).rglob("*") if path.is_file()):
                archive.writestr(
                    zipfile.ZipInfo(str(path.relative_to(scratch))), path.read_bytes(), zipfile.ZIP_DEFLATED
                )
    write_case(folder, "model.zip", [(feed, run(loaded, feed)) for feed in feeds], ORACLE)


def control_flow():
    kernel, offset = tf.Variable(normal(3, 3)), tf.constant(normal(3))

    @tf.function
    def layer(h):
        return tf.tanh(h @ kernel + offset)

    def model(x, n):
        tf.debugging.assert_greater(n, -5)
        h, rows = layer(x), tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for i in tf.range(n):
            h = layer(h) if i % 2 == 0 else h * 2
            rows = rows.write(i, tf.reduce_sum(h, 0))
            if tf.reduce_max(h) > 1.9:
                break
        chosen = tf.switch_case(n, [lambda: x + 1, lambda: layer(x)], lambda: x[:1])
        rows = rows.write(rows.size(), offset)
        return {"h": h, "rows": rows.stack(), "chosen": chosen, "order": tf.math.top_k(h, 2).indices}

    feeds = [{"x": normal(n + 1, 3), "n": np.int32(n)} for n in (0, 1, 6)]
    save("functions", model, [ROWS, COUNT], feeds)

    for name, lower in [("frozen_functions", False), ("frozen_lowered_functions", True)]:
        frozen = convert_variables_to_constants_v2(tf.function(model).get_concrete_function(ROWS, COUNT), lower)
        folder, outputs = fresh_folder("tensorflow", name), [output.name for output in frozen.outputs]
        tf.io.write_graph(frozen.graph.as_graph_def(), str(folder), "model.pb", as_text=False)
        results = [tf.nest.flatten(tf.function(model)(feed["x"], tf.constant(feed["n"]))) for feed in feeds]
        sets = [
            ({f"{key}:0": value for key, value in feed.items()}, dict(zip(outputs, result, strict=True)))
            for feed, result in zip(feeds, results, strict=True)
        ]
        write_case(folder, "model.pb", sets, ORACLE)


def tensor_lists():
    def model(x):
        real, rows = tf.float32, list_ops.tensor_list_from_tensor(x, [3])
        pushed = list_ops.tensor_list_push_back(rows, x[0] * 2)
        popped, last = list_ops.tensor_list_pop_back(rows, real)
        pieces = list_ops.tensor_list_split(x, [-1, 3], tf.cast([1, tf.shape(x)[0] - 1], tf.int64))
        lists = {
            "pushed": pushed,
            "popped": popped,
            "longer": list_ops.gen_list_ops.tensor_list_resize(rows, 5),
            "scattered": list_ops.tensor_list_scatter(x[:2], [3, 1], [3]),
            "replaced": list_ops.tensor_list_scatter(x[:1] + 1, [1], input_handle=rows),
            "sparse": list_ops.tensor_list_set_item(list_ops.tensor_list_reserve([3], 3, real), 1, last),
        }
        return {
            **{name: list_ops.tensor_list_stack(items, real, element_shape=[3]) for name, items in lists.items()},
            "length": list_ops.tensor_list_length(pushed),
            "gathered": list_ops.tensor_list_gather(pushed, [2, 0], real),
            "joined": list_ops.tensor_list_concat(pieces, real),
        }

    save("tensor_lists", model, [ROWS], [{"x": normal(2, 3)}, {"x": normal(6, 3)}])


def ragged_lists():
    """The elements differ in size. They are written in loops and branches, overwritten, read and joined."""

    def model(x):
        chosen = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, None])
        prefixes = tf.TensorArray(tf.float32, 4, infer_shape=False, element_shape=[3, None])
        total = tf.zeros([3])
        for i in tf.range(4):
            rows = tf.boolean_mask(x, x[:, 0] > tf.cast(i - 1, tf.float32))
            if i != 2:
                chosen = chosen.write(chosen.size(), tf.tile(rows, [1, tf.shape(x)[0]]))
            prefixes = prefixes.write(3 - i, tf.transpose(x[:i]))
            total += tf.reduce_sum(prefixes.read(3 - i // 2), 1)
        chosen = chosen.write(1, tf.tile(x, [1, tf.shape(x)[0]]))
        return {"joined": chosen.concat(), "count": chosen.size(), "prefix": prefixes.read(1), "total": total}

    save("ragged_lists", model, [ROWS], [{"x": normal(1, 3)}, {"x": normal(6, 3)}])


def lists_that_start_alike():
    """They come to hold different shapes, as the scores and the boxes of a detector do."""

    @tf.function(input_signature=[ROWS])
    def model(x):
        scores = boxes = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
        for i in tf.range(tf.shape(x)[0]):
            rows = tf.boolean_mask(x, x[:, 0] >= x[i, 0])
            scores, boxes = scores.write(i, rows[:, 0]), boxes.write(i, rows)
        return {"scores": scores.concat(), "boxes": boxes.concat()}

    feeds = [{"x": normal(1, 3)}, {"x": normal(4, 3)}]
    save_zipped("lists_that_start_alike", tf.Module(), model, signature("serving_default"), feeds)


def keras_without_export():
    """tf.saved_model.save of a Keras 3 model, whose graph restores only copies of the variables. It has no default."""
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(3, "tanh"), keras.layers.Dense(3)])
    model.set_weights([normal(*weight.shape) for weight in model.weights])
    infer = tf.function(lambda x: {"y": model(x)}, input_signature=[ROWS])
    evaluate = tf.function(lambda x: {"loss": tf.reduce_sum(x)}, input_signature=[ROWS])
    save_zipped(
        "keras_without_export", model, {"evaluate": evaluate, "infer": infer}, signature("infer"), [{"x": normal(2, 3)}]
    )


def bare_function():
    """The saved object is a traced function, and has no signature."""
    offset = tf.constant(normal(3))
    traced = tf.function(lambda x: tf.tanh(x + offset)).get_concrete_function(ROWS)
    feeds = [{"x": normal(2, 3)}]
    save_zipped("bare_function", traced, None, lambda loaded, feed: {"output_0": loaded(tf.constant(feed["x"]))}, feeds)


def assigned_variables():
    total, calls, table = tf.Variable(normal(3), name="total"), tf.Variable(4, name="calls"), tf.Variable(normal(4, 3))

    def model(x):
        before = total.read_value()
        for row in x:
            total.assign_add(row)
        if tf.shape(x)[0] > 2:
            calls.assign_sub(1)
        table.scatter_add(tf.IndexedSlices(x[:2], [3, 3]))
        return {"before": before, "after": total + 0, "calls": calls + 0, "rows": tf.gather(table, [3, 0])}

    save("assigned_variables", model, [ROWS], [{"x": normal(2, 3)}, {"x": normal(5, 3)}])


def served_spectra():
    """Requests are batched for serving, and the variables are complex. One of them is assigned, and one never read."""
    gains, total, unused = (tf.Variable(np.complex64(normal(3) + 1j * normal(3))) for _ in range(3))

    @tf.nondifferentiable_batch_function(1, 8, 100)
    def batched(x):
        return tf.tanh(x)

    def model(x):
        total.assign_add(tf.gather(gains, [2, 0, 1]))
        return {"y": tf.abs(tf.cast(batched(x), tf.complex64) * gains + total)}

    save("served_spectra", model, [ROWS], [{"x": normal(2, 3)}], held=[unused])


def keras_layers():
    ids = keras.Input([None], dtype="int32")
    embedded = keras.layers.Embedding(7, 3, mask_zero=True)(ids)
    network = keras.Model(ids, keras.layers.Dense(2)(keras.layers.GRU(4)(embedded)))
    network.set_weights([0.5 * normal(*weight.shape) for weight in network.weights])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([30, 10, 20]), [1, 6, 3]), 0)
    feeds = [{"words": np.int64(words)} for words in ([[10, 5, 30, 20], [20, 20, 0, 0]], [[30]])]
    specs = [tf.TensorSpec([None, None], tf.int64)]
    save("keras_with_table", lambda words: {"y": network(table.lookup(words))}, specs, feeds, [table])


def vocabulary_file():
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("vocabulary.txt").write_bytes(b"70,0.5\r\n-3,2\n11,1e-2\n5,9\n")
        columns = [(tf.float32, 1), (tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER)]
        files = [tf.lookup.TextFileInitializer("vocabulary.txt", tf.int64, 0, *column, 3, ",") for column in columns]
        weights, positions = tables = [tf.lookup.StaticHashTable(file, -1) for file in files]

        def model(keys):
            return {"weights": weights.lookup(keys), "positions": positions.lookup(keys)}

        save("vocabulary_file", model, [tf.TensorSpec([None], tf.int64)], [{"keys": np.int64([11, 5, 70, -3])}], tables)


def no_signature():
    class Scaler(tf.Module):
        gain, offset = tf.Variable(normal(3)), tf.constant(normal(3))

        def __init__(self):
            self.held = [self.gain]

        @tf.function
        def __call__(self, x, squared):
            y = x * self.gain + self.offset
            return {"y": y * y if squared else y, "sum": tf.reduce_sum(y)}

    folder, module, x = fresh_folder("tensorflow", "no_signature"), Scaler(), normal(2, 3)
    traces = [module.__call__.get_concrete_function(ROWS, squared) for squared in (False, True)]
    write_saved_model(module, folder)
    write_case(folder, ".", [({"x": x}, traces[1](tf.constant(x)))], ORACLE, {"concreteFunction": 1})


def write_tfjs(folder, graphs, quantized, signatures):
    """Moves constants to shards of 50 bytes, as TF.js's converter lays them out. `quantized` is by node name."""
    entries, content = [], b""
    for node in (node for graph in graphs.values() for node in graph.node if node.op == "Const"):
        proto = node.attr["value"].tensor
        value = tf.make_ndarray(proto)
        value = value.astype(np.int32) if value.dtype == np.int64 else value
        entries.append({"name": node.name, "shape": value.shape, "dtype": value.dtype.name})
        if quantization := quantized.get(node.name):
            entries[-1]["quantization"] = quantization
            if "scale" in quantization:
                value = np.round((value - quantization["min"]) / quantization["scale"])
            value = value.astype(quantization["dtype"])
        content += value.tobytes()
        proto.CopyFrom(type(proto)(dtype=proto.dtype, tensor_shape=proto.tensor_shape))
    paths = [f"shard{index}.bin" for index in range(-(-len(content) // 50))]
    for index, path in enumerate(paths):
        (folder / path).write_bytes(content[50 * index : 50 * index + 50])
    topologies = {key: MessageToDict(graph) for key, graph in graphs.items()}
    manifest = [{"paths": paths, "weights": entries}]
    (folder / "model.json").write_text(json.dumps({"weightsManifest": manifest, **topologies, **signatures}))


def tfjs_graph():
    """The weights are values that their quantised forms hold exactly."""
    quantized = {
        "kernel": {"dtype": "uint8", "min": -2, "scale": 1 / 64},
        "bias": {"dtype": "float16"},
        "gain": {"dtype": "uint16", "min": -1, "scale": 1 / 2**14},
    }
    with tf.Graph().as_default() as initializer:
        handle = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.float32, name="table")
        entries = {"keys": np.int64([7, 3]), "values": normal(2)}
        tf.raw_ops.LookupTableImportV2(table_handle=handle, **entries)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4, 5, 2], "x")
        key = tf.compat.v1.placeholder(tf.int64, [], "key")
        kernel = tf.constant(rng.integers(256, size=(2, 3, 2, 3)) / 64 - 2, tf.float32, name="kernel")
        bias = tf.constant(normal(3).astype(np.float16).astype(np.float32), name="bias")
        gain = tf.constant(rng.integers(2**16, size=3) / 2**14 - 1, tf.float32, name="gain")
        y = tf.nn.relu6(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 2, "SAME", name="conv"), bias), name="fused")
        handle = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.float32, name="handle")
        found = tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=key + 1, default_value=0.25)
        y = tf.identity(y * gain + found, "y")
        main = graph.as_graph_def()
        session.run(tf.raw_ops.LookupTableImportV2(table_handle=handle, **entries))
        feeds = [{"image": normal(batch, 4, 5, 2), "key": np.int64(batch)} for batch in (1, 2)]
        sets = [(feed, {"out": session.run(y, {x: feed["image"], key: feed["key"]})}) for feed in feeds]
    nodes = {node.name: node for node in main.node}
    fused = nodes["fused"]
    fused.CopyFrom(nodes["conv"])
    fused.name, fused.op = "fused", "_FusedConv2D"
    fused.input.append("bias")
    fused.attr["fused_ops"].list.s.extend([b"BiasAdd", b"Relu6"])
    nodes["handle"].CopyFrom(type(fused)(name="handle", op="Placeholder"))
    nodes["handle"].attr["dtype"].type = tf.resource.as_datatype_enum
    inputs = {"image": {"name": "x:0"}, "key": {"name": "key:0"}, "table": {"name": "handle:0", "resourceId": 5}}
    signatures = {
        "signature": {"inputs": inputs, "outputs": {"out": {"name": "y:0"}}},
        "initializerSignature": {"outputs": {"table": {"name": "table:0", "resourceId": 5}}},
    }
    table = initializer.as_graph_def()
    folder = fresh_folder("tensorflow", "tfjs_graph")
    write_tfjs(folder, {"modelTopology": main, "modelInitializer": table}, quantized, signatures)
    write_case(folder, "model.json", sets, ORACLE)


def custom_operators():
    """Operators to pass through, with several results and attributes. Two have no converter."""

    def model(x):
        _, r = tf.linalg.qr(x, full_matrices=True)
        buckets = tf.raw_ops.Bucketize(input=r + 1, boundaries=[0.5, 2.0])
        return {"y": tf.math.special.dawsn(tf.cast(buckets, tf.float32))}

    traced = tf.function(model).get_concrete_function(tf.TensorSpec([4, 3]))
    write_saved_model(tf.Module(), fresh_folder("tensorflow-parts", "custom_operators"), traced)


def registry():
    """For each operator, the fewest operands that it takes, and the names of its results if it has several."""
    operators = OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())).op

    def fewest(op, arg):
        return min([1, *(attr.minimum for attr in op.attr if attr.name in (arg.number_attr, arg.type_list_attr))])

    operands = {op.name: sum(fewest(op, arg) for arg in op.input_arg) for op in operators}
    results = {op.name: " ".join(arg.name for arg in op.output_arg) for op in operators if len(op.output_arg) > 1}
    content = json.dumps({"operands": operands, "results": results}, sort_keys=True)
    (FIXTURES / "tensorflow-parts" / "registry.json").write_text(content + "\n")


if __name__ == "__main__":
    control_flow()
    tensor_lists()
    assigned_variables()
    served_spectra()
    keras_layers()
    vocabulary_file()
    no_signature()
    tfjs_graph()
    custom_operators()
    registry()
    ragged_lists()
    lists_that_start_alike()
    keras_without_export()
    bare_function()
