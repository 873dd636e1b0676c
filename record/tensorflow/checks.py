"""Records graphs that TensorFlow refuses some data in, or that must be refused, as tensorflow-checks."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

import numpy as np
import tensorflow as tf
from case import fresh_folder, write_case
from functions import ORACLE, write_saved_model

v1 = tf.compat.v1
FAMILY = "tensorflow-checks"
FEEDS = [[1, 2], [1, -2], [3, 1, 2], [], [-1, -1, -1], [np.inf, 1], [np.nan, 0], [2, 2, 2, 2]]


def after(check, x):
    with tf.control_dependencies([check]):
        return x * 2


def plain(x):
    return after(tf.Assert(tf.reduce_all(x >= 0), ["x must not be négative"]), x)


def guarded(x):
    return after(v1.assert_less(x, 3.0, message="x must be small"), x)


def numerics(x):
    return after(tf.debugging.check_numerics(x, "x must be finite"), x)


def shaped(x):
    return tf.ensure_shape(x, [2]) * 2


def in_branch(x):
    def pair():
        return after(tf.Assert(tf.equal(tf.size(x), 2), ["x must be a pair"]), tf.constant(1.0))

    return after(tf.cond(tf.reduce_sum(x) > 0, pair, lambda: tf.constant(2.0)), x)


def in_loop(x):
    def step(i, total):
        return i + 1, total + after(v1.assert_less(total, 5.0, message="x must add up to little"), x[i])

    return after(tf.while_loop(lambda i, _: i < tf.size(x), step, [0, 0.0])[1], x)


def in_scan(x):
    def step(total, item):
        return total + after(v1.assert_none_equal(item, 3.0, message="x must not be 3"), item)

    return tf.scan(step, tf.concat([x, [0.0]], 0), 0.0)


def in_function(x):
    return after(tf.function(guarded)(x + 1), x)


def looked_up(x):
    return tf.gather(np.float32([5, 6, 7, 8]), tf.cast(x[-1:], tf.int32))


def shifted(x):
    return tf.gather(np.float32([5, 6, 7, 8]), tf.cast(tf.clip_by_value(x[-1:], 0, 3), tf.int32) - 1)


def counted_down(x):
    def step(i, total):
        return i + 1, total + tf.gather(np.float32([5, 6, 7]), 2 - i)

    return tf.while_loop(lambda i, _: i < tf.size(x), step, [0, 0.0])[1][None]


def proved(x):
    return after(v1.assert_equal(tf.shape(x), tf.shape(x + 1)), x)


MODELS = [plain, guarded, numerics, shaped, in_branch, in_loop, in_scan, in_function, proved]
MODELS += [looked_up, shifted, counted_down]


def verdicts(run):
    """For each feed, the result, or nothing where TensorFlow raises. Numbers are text, since JSON lacks NaN."""

    def verdict(feed):
        try:
            return [str(number).replace("inf", "Infinity") for number in np.asarray(run(np.float32(feed)))]
        except tf.errors.InvalidArgumentError:
            return None

    return [verdict(feed) for feed in FEEDS]


def assertions():
    folder, spec = fresh_folder(FAMILY, "assertions"), tf.TensorSpec([None], name="x")
    traces = {model.__name__: tf.function(model, autograph=False).get_concrete_function(spec) for model in MODELS}
    write_saved_model(tf.Module(), folder, traces)
    results = {name: verdicts(trace) for name, trace in traces.items()}

    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, other = v1.placeholder(tf.float32, [None], "x"), v1.placeholder(tf.string, [], "other")
        for model in MODELS:
            y = tf.identity(model(x), f"{model.__name__}_y")
            assert verdicts(session.make_callable(y, [x])) == results[model.__name__], model
        tf.identity(after(v1.assert_equal(other, "a"), x), "about_other_y")
        tf.identity(after(v1.assert_less(tf.math.special.dawsn(x), 1.0), x), "unreadable_y")
    v1.enable_control_flow_v2()
    (folder / "frames.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))

    converter = tf.lite.TFLiteConverter.from_concrete_functions([traces["shaped"]], tf.Module())
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    (folder / "shaped.tflite").write_bytes(converter.convert())
    feeds = [[str(float(number)).replace("inf", "Infinity") for number in feed] for feed in FEEDS]
    (folder / "verdicts.json").write_text(json.dumps({"feeds": feeds, "results": results}) + "\n")


def checked_recurrence():
    """A plain RNN, with one assertion about its input and one in its step."""
    kernels = np.random.default_rng(0).normal(size=(2, 3, 3)).astype(np.float32)

    def step(h, row):
        return tf.tanh(tf.debugging.check_numerics(row @ kernels[0] + h @ kernels[1], "the sum must be finite"))

    @tf.function(input_signature=[tf.TensorSpec([None, 1, 3])])
    def model(x):
        tf.debugging.assert_non_negative(x, "x must not be negative")
        return {"y": tf.scan(step, x, tf.zeros([1, 3]))}

    folder, feed = fresh_folder("tensorflow", "checked_recurrence"), {"x": np.float32([[[1, 0, 2]], [[0, 3, 1]]])}
    write_saved_model(tf.Module(), folder, model)
    write_case(folder, ".", [(feed, model(**feed))], ORACLE, expect={"has": ["RNN"], "lacks": ["If", "Scan", "Loop"]})


def checkpoints():
    """One graph, with its own checkpoint and with those of other models."""
    folder = fresh_folder(FAMILY, "checkpoints")
    variants = {"own": ([4, 4], tf.float32), "narrow": ([4, 2], tf.float32), "wide": ([4, 6], tf.float32)}
    for name, (shape, dtype) in {**variants, "double": ([4, 4], tf.float64)}.items():
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(dtype, [None, 4], "x")
            kernel = v1.get_variable("kernel", shape, dtype, tf.ones_initializer())
            parts = v1.get_variable(
                "parts", shape, dtype, tf.ones_initializer(), partitioner=v1.fixed_size_partitioner(2)
            )
            tf.matmul(x, kernel, name="y")
            tf.matmul(x, parts, name="z")
            session.run(v1.global_variables_initializer())
            if name == "own":
                (folder / "graph.pb").write_bytes(session.graph_def.SerializeToString(deterministic=True))
            v1.train.Saver().save(session, str(folder / name), write_meta_graph=name == "own", write_state=False)


def seeds():
    with tf.Graph().as_default() as graph:
        x, rate = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.float32, [], "rate")
        tf.identity(tf.nn.dropout(x, rate, seed=4), "y")
    folder = fresh_folder(FAMILY, "seeds")
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


def frozen_assignments():
    """The results are those of the graph before it was frozen."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [2], "x")
        last, mean = (v1.Variable([1.0, 2.0], use_resource=False, name=name) for name in ("last", "mean"))
        moved = tf.cond(x[0] > 0, lambda: tf.identity(v1.assign_sub(mean, x)), lambda: x)
        with tf.control_dependencies([v1.assign(last, x), moved]):
            y = tf.raw_ops.Mul(x=last._ref(), y=mean._ref(), name="y")
        sets = []
        for feed in np.float32([[5, 7], [-1, 3]]):
            session.run(v1.global_variables_initializer())
            sets.append(({"x:0": feed}, {"y:0": session.run(y, {x: feed})}))
        session.run(v1.global_variables_initializer())
        definition = v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"])
        for node in definition.node:
            if node.op == "VariableV2":
                node.op = "Const"
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(session.run(f"{node.name}:0")))
                for name in ("shape", "container", "shared_name"):
                    del node.attr[name]
    v1.enable_control_flow_v2()
    folder = fresh_folder(FAMILY, "frozen_assignments")
    (folder / "model.pb").write_bytes(definition.SerializeToString(deterministic=True))
    write_case(folder, "model.pb", sets, ORACLE, {"outputs": ["y:0"]})


def byte_keys():
    """Keys that differ only in a byte-order mark, or in bytes that are not UTF-8, from a constant and from a file."""
    keys = [b"\xef\xbb\xbfthe", b"the", b"caf\xe9", b"caf\xe8", "café".encode()]
    folder, module = fresh_folder("tensorflow", "byte_keys"), tf.Module()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("words.txt").write_bytes(b"\n".join(keys))
        index = tf.lookup.TextFileIndex
        fillers = [
            tf.lookup.KeyValueTensorInitializer(keys, np.arange(5)),
            tf.lookup.TextFileInitializer("words.txt", tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER),
        ]
        module.tables = [tf.lookup.StaticHashTable(filler, -1) for filler in fillers]
        module.saved = tf.Variable(keys[2:4])

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
        def model(x):
            words = tf.concat([x, module.saved, [tf.strings.join([x[0], ""], b"\xe8")]], 0)
            return {"constant": module.tables[0].lookup(words), "file": module.tables[1].lookup(words)}

        write_saved_model(module, folder, model)
        feed = {"x": np.array(["caf", "the", "\ufeffthe", "café", "caf\ufffd"])}
        write_case(folder, ".", [(feed, model(**feed))], ORACLE, convert={"opset": 20})


if __name__ == "__main__":
    assertions()
    checked_recurrence()
    checkpoints()
    seeds()
    frozen_assignments()
    byte_keys()
