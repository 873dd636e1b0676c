"""Records TensorFlow 1 graphs: frozen, as checkpoints and as SavedModels. The session's results are the oracle."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow.compat.v1 as tf
from case import fresh_folder, write_case
from tensorflow.python.framework import meta_graph
from tensorflow.python.training import saver

ORACLE = f"tensorflow {tf.__version__}"
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def floats(name, *shape):
    return tf.placeholder(tf.float32, shape, name)


def named(**tensors):
    return [tf.identity(tensor, name).name for name, tensor in tensors.items()]


def run(session, outputs, feeds):
    """`feeds` holds values by node name."""
    feeds = [{f"{name}:0": value for name, value in feed.items()} for feed in feeds]
    return [(feed, session.run({name: name for name in outputs}, feed)) for feed in feeds]


def randomize(session):
    session.run(tf.global_variables_initializer())
    for variable in tf.trainable_variables():
        variable.load(0.5 * normal(*variable.shape), session)


def case(record):
    """Calls `record` at once, with a session on a new graph and the case's folder."""
    if sys.argv[1:] and record.__name__ not in sys.argv[1:]:
        return
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        record(session, fresh_folder("tensorflow", record.__name__))


def freeze(session, folder, outputs, feeds, text=False, options=None, **details):
    randomize(session)
    nodes = [name.split(":")[0] for name in outputs]
    graph = tf.graph_util.convert_variables_to_constants(session, session.graph_def, nodes)
    if text:
        meta_graph.strip_graph_default_valued_attrs(holder := tf.MetaGraphDef(graph_def=graph))
        graph = holder.graph_def
    model = "model.pbtxt" if text else "model.pb"
    tf.io.write_graph(graph, str(folder), model, as_text=text)
    write_case(folder, model, run(session, outputs, feeds), ORACLE, options, **details)


def save_checkpoint(session, folder, outputs, feed):
    randomize(session)
    tf.train.Saver().save(session, str(folder / "model"), write_state=False)
    write_case(folder, "model", run(session, outputs, [feed]), ORACLE)


tf.disable_v2_behavior()


@case
def nested_frames(session, folder):
    x, n, kernel = floats("x", None, 3), tf.placeholder(tf.int32, [], "n"), tf.constant(normal(3, 3))

    def inner(j, h):
        return j + 1, tf.cond(tf.equal(j % 2, 0), lambda: tf.tanh(h @ kernel), lambda: h + x)

    def outer(i, h, grown):
        h = tf.while_loop(lambda j, _: j <= i, inner, [0, h])[1]
        return i + 1, h, tf.concat([grown, h], 1)

    shapes = [tf.TensorShape(shape) for shape in ([], [None, 3], [None, None])]
    _, h, grown = tf.while_loop(lambda i, *_: i < n, outer, [0, x, x], shapes)
    feeds = [{"x": normal(batch, 3), "n": np.int32(n)} for batch, n in [(2, 3), (1, 0), (4, 1)]]
    freeze(session, folder, named(h=h, grown=grown), feeds)


@case
def conditionals(session, folder):
    x, k = floats("x", None, 3), tf.placeholder(tf.int32, [], "k")

    def halve():
        return tf.while_loop(lambda h: tf.reduce_max(tf.abs(h)) > 0.3, lambda h: h / 2, [x])

    def nested():
        return tf.cond(k > 1, halve, lambda: x * 3), tf.constant(7)

    first, count = tf.cond(k > 0, nested, lambda: (x[:, :2], k - 5))
    second = tf.cond(k > 0, lambda: first + 1, lambda: -first)
    chosen = tf.switch_case(k, [lambda: x + 1, lambda: tf.exp(x)], lambda: x * x)
    with tf.control_dependencies([tf.assert_greater(k, -10)]):
        outputs = named(second=second, count=count, chosen=chosen)
    freeze(session, folder, outputs, [{"x": normal(k + 2, 3), "k": np.int32(k)} for k in range(-1, 3)])


@case
def tensor_arrays(session, folder):
    x = floats("x", None, 3)
    length = tf.shape(x)[0]
    growing = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)
    _, growing = tf.while_loop(lambda i, _: i < length, lambda i, a: (i + 1, a.write(i, x[i] * 2)), [0, growing])
    scattered = tf.TensorArray(tf.float32, length, clear_after_read=False).scatter(tf.range(length)[::-1], x)
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False).split(x, [1, length - 1])
    tail, joined = pieces.read(1), pieces.concat()
    with tf.control_dependencies([tail, joined]), tf.control_dependencies([pieces.close()]):
        tail = tail * 2
    outputs = named(
        stacked=growing.stack(),
        size=growing.size(),
        gathered=scattered.gather([1, 0]),
        tail=tail,
        joined=joined,
        scanned=tf.scan(lambda total, row: 0.5 * total + row, x, reverse=True),
        mapped=tf.map_fn(tf.reduce_max, x),
    )
    freeze(session, folder, outputs, [{"x": normal(4, 3)}, {"x": normal(2, 3)}])


@case
def dynamic_rnn(session, folder):
    x, lengths = floats("x", None, None, 3), tf.placeholder(tf.int32, [None], "lengths")
    y, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(4), x, lengths, dtype=tf.float32)
    feeds = [{"x": normal(len(rows), 5, 3), "lengths": np.int32(rows)} for rows in ([5, 2, 0], [3])]
    freeze(session, folder, named(y=y, c=state.c), feeds)


@case
def text_with_stripped_defaults(session, folder):
    x = floats("x", None, 5, 4, 2)
    y = tf.nn.bias_add(tf.nn.conv2d(x, normal(3, 2, 2, 3), 1, "SAME"), normal(3))
    y = tf.reduce_mean(tf.nn.leaky_relu(y), [1, 2])[:, 1:] @ normal(2, 4)
    outputs = named(
        y=y + tf.constant([1.5, -2.0], shape=[4]) + tf.cast(tf.constant(0.1, tf.float16, [4]), tf.float32),
        bounded=tf.minimum(y, [np.inf, 0.0, 1e-3, -1.0]),
        wide=tf.argmax(y, 1) + tf.constant(2**60 + 1, tf.int64),
        turned=tf.imag(tf.complex(y, y * y) * tf.constant([1 + 2j, 3 - 1j, 0.5j, 2], tf.complex64)),
    )
    freeze(session, folder, outputs, [{"x": normal(1, 5, 4, 2)}, {"x": normal(3, 5, 4, 2)}], text=True)


@case
def training_switch(session, folder):
    x = floats("x", None, 4, 5, 2)
    training, gain = tf.placeholder_with_default(False, [], "training"), tf.placeholder_with_default(2.0, [], "gain")
    y = tf.layers.batch_normalization(tf.layers.conv2d(x, 3, 2), training=training, fused=True)
    y = tf.layers.dropout(y, 0.5, training=training) * gain
    freeze(session, folder, named(y=y), [{"x": normal(2, 4, 5, 2)}], expect={"lacks": ["If"]})


@case
def cut_past_decoding(session, folder):
    audio, _ = tf.audio.decode_wav(tf.placeholder(tf.string, [], "wav"), 1, 6, name="decoded")
    outputs = named(y=tf.tanh(tf.transpose(audio) @ normal(6, 2)))
    freeze(session, folder, outputs, [{"decoded": normal(6, 1)}], options={"inputs": ["decoded:0"]})


@case
def training_checkpoint(session, folder):
    """Sharded, with partitioned, reference and resource variables, and all that training adds."""
    x, labels = floats("x", None, 5), tf.placeholder(tf.int32, [None], "labels")
    with tf.device("/cpu:1"):
        rows = tf.get_variable("rows", [5, 4], partitioner=tf.fixed_size_partitioner(2))
    columns = tf.get_variable("columns", [4, 3], partitioner=tf.fixed_size_partitioner(2, 1), use_resource=True)
    logits = tf.nn.relu(x @ tf.convert_to_tensor(rows)) @ tf.convert_to_tensor(columns) + tf.get_variable("bias", [3])
    probabilities = tf.nn.softmax(logits, name="probabilities")
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1, output_type=tf.int32), labels), tf.float32))
    tf.summary.merge([tf.summary.scalar("loss", loss), tf.summary.scalar("accuracy", accuracy)])
    step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step())
    randomize(session)
    saver = tf.train.Saver(sharded=True, save_relative_paths=True)
    for index in (1, 2):
        session.run(step, {x: normal(2, 5), labels: [0, 2]})
        saver.save(session, str(folder / "model"), index, write_meta_graph=index == 2)
    write_case(folder, ".", run(session, [probabilities.name], [{"x": normal(2, 5)}, {"x": normal(1, 5)}]), ORACLE)


@case
def regression_checkpoint(session, folder):
    """The loss is spelt out, and its gradients add variables to the loop."""
    x, target, kernel = floats("x", None, 3), floats("target", 3), tf.get_variable("kernel", [3, 3])
    outputs = named(y=tf.foldl(lambda h, row: tf.tanh(h @ kernel + row), x, x[:1])[0])
    loss = tf.reduce_mean(tf.square(session.graph.get_tensor_by_name("y:0") - target))
    tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    save_checkpoint(session, folder, outputs, {"x": normal(4, 3)})


@case
def ranks_from_use(session, folder):
    """No placeholder has a shape, and the last Squeeze names no axes."""
    x, rows, keep = (tf.placeholder(tf.float32, name=name) for name in ("x", "rows", "keep"))
    features = tf.reduce_mean(tf.nn.conv2d(x - [1.0, 2], normal(2, 2, 2, 3), 1, "SAME"), [1, 2])
    hidden = tf.nn.dropout(features + tf.matmul(rows, normal(4, 3)), keep_prob=keep)
    outputs = named(y=tf.sigmoid(tf.squeeze(hidden @ normal(3, 1))))
    feeds = [{"x": normal(n, 3, n + 1, 2), "rows": normal(n, 4), "keep": np.float32(1)} for n in (2, 1)]
    freeze(session, folder, outputs, feeds)


class FirstSaverBuilder(saver.BaseSaverBuilder):
    """Restores as TensorFlow 0 did."""

    def restore_op(self, filename_tensor, saveable, preferred_shard):
        return [
            tf.raw_ops.RestoreSlice(
                file_pattern=filename_tensor, tensor_name=spec.name, shape_and_slice=spec.slice_spec, dt=spec.dtype
            )
            for spec in saveable.specs
        ]


@case
def single_file_checkpoint(session, folder):
    """The first format. One variable is saved in parts, and one is a scalar integer."""
    kernel = tf.get_variable("kernel", [3, 4], partitioner=tf.fixed_size_partitioner(2, axis=1))
    bias, step = tf.get_variable("bias", [4]), tf.Variable(-7, False)
    outputs = named(y=(floats("x", None, 3) @ tf.convert_to_tensor(kernel) + bias) * tf.cast(step, tf.float32))
    randomize(session)
    first = tf.train.SaverDef.V1
    writer = tf.train.Saver(write_version=first, builder=FirstSaverBuilder(first))
    writer.save(session, str(folder / "model.ckpt"), write_state=False)
    write_case(folder, "model.ckpt", run(session, outputs, [{"x": normal(2, 3)}]), ORACLE, others=["."])


@case
def iterator_checkpoint(session, folder):
    """It also holds the state of an iterator, complex variables, and others that are assigned in part."""
    iterator = tf.data.make_initializable_iterator(tf.data.Dataset.range(4))
    tf.add_to_collection(tf.GraphKeys.SAVEABLE_OBJECTS, tf.data.experimental.make_saveable_from_iterator(iterator))
    x, history = floats("x", 4), tf.get_variable("history", [4])
    gains, shifts = (
        tf.Variable(normal(3) + 1j * normal(3), False, dtype=tf.complex64, use_resource=each) for each in (True, False)
    )
    latest = tf.get_variable("latest", [4], use_resource=True)
    with tf.control_dependencies([history[1::2].assign(x[:2]), latest[::-3].assign(x[2:])]):
        signal = x + history.read_value() + latest.read_value()
        outputs = named(y=tf.signal.irfft(tf.signal.rfft(signal) * gains + shifts))
    session.run(iterator.initializer)
    save_checkpoint(session, folder, outputs, {"x": normal(4)})


@case
def assignments(session, folder):
    """In a loop, in a branch that is taken, and in one that is not."""
    x, total = floats("x", None, 3), tf.get_variable("total", [3])
    taken, passed = (tf.get_variable(name, [3], use_resource=True) for name in ("taken", "passed"))

    def add(i):
        with tf.control_dependencies([total.assign_add(x[i])]):
            return i + 1

    loop = tf.while_loop(lambda i: i < tf.shape(x)[0], add, [0])
    branch = tf.cond(x[0, 0] < 100, lambda: tf.group(taken.assign(x[0])), lambda: tf.group(passed.assign(x[1])))
    with tf.control_dependencies([loop, branch]):
        outputs = named(y=total.read_value() + taken.read_value() * passed.read_value())
    save_checkpoint(session, folder, outputs, {"x": normal(3, 3)})


@case
def graph_with_checkpoint(session, folder):
    x = floats("x", None, 3)
    outputs = named(y=tf.layers.dense(x, 2))
    randomize(session)
    tf.io.write_graph(session.graph_def, str(folder), "model.pb", as_text=False)
    tf.train.Saver().save(session, str(folder / "weights"), write_meta_graph=False, write_state=False)
    sets = run(session, outputs, [{"x": normal(4, 3)}])
    write_case(folder, "model.pb", sets, ORACLE, {"weights": "weights"})


@case
def saved_model_1(session, folder):
    """As text, with two graphs, two signatures, a table, and variables that are saved under other names."""
    x, ids = floats("x", None, 3), tf.placeholder(tf.int64, [None], "ids")
    kernel, bias = tf.get_variable("kernel", [3, 2]), tf.get_variable("bias", [2])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([9, 4]), [0.5, 2.0]), -1.0)
    y = (x @ kernel + bias) * table.lookup(ids)[:, None]
    randomize(session)
    session.run(tf.tables_initializer())
    define = tf.saved_model.predict_signature_def
    signatures = {"scores": define({"features": x, "keys": ids}, {"scores": y}), "echo": define({"x": x}, {"y": -x})}
    saver = tf.train.Saver({"bias": kernel, "kernel": bias})
    builder = tf.saved_model.Builder(str(folder / "model"))
    shared = {"saver": saver, "strip_default_attrs": True}
    builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=tf.tables_initializer(), **shared)
    builder.add_meta_graph(["eval", "gpu"], {"negated": signatures["echo"]}, **shared)
    builder.save(as_text=True)
    feed = {"features": normal(3, 3), "keys": np.int64([4, 5, 9])}
    sets = [(feed, {"scores": session.run(y, {x: feed["features"], ids: feed["keys"]})})]
    write_case(folder, "model", sets, ORACLE, {"signature": "scores"})
