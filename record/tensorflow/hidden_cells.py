"""Records cells that their graphs hide, and loops that only look like them. Needs TensorFlow."""

from recurrences import STAYS, UNITS, WIDTH, becomes, cells, lengths, normal, np, ragged, record_graph, sequence, tf, v1

FEEDS = [{"x": normal(2, 4, WIDTH)}, {"x": normal(2, 1, WIDTH)}]
RAGGED = [ragged(4, [4, 0, 2]), ragged(4, [2, 1])]


def record_sizes():
    def open_width():
        x = v1.placeholder(tf.float32, [None, None, None], "x")
        x.set_shape([None, None, WIDTH])
        return v1.nn.dynamic_rnn(cells.GRUCell(UNITS), x, dtype=tf.float32)

    def fixed_batch():
        cell = cells.MultiRNNCell([cells.LSTMCell(UNITS), cells.GRUCell(UNITS)])
        return v1.nn.dynamic_rnn(cell, sequence(), initial_state=cell.zero_state(2, tf.float32))

    def broadcast():
        x, w, r = tf.transpose(sequence(), [1, 0, 2]), normal(WIDTH, UNITS), normal(UNITS, UNITS)
        return tf.scan(lambda h, row: tf.tanh(row @ w + h @ r), x, normal(2, UNITS))

    both = {"has": ["LSTM", "GRU"], "lacks": ["Scan", "Loop"]}
    record_graph("open-width", open_width, FEEDS, becomes("GRU"))
    record_graph("fixed-batch", fixed_batch, FEEDS, both)
    record_graph("fixed-batch-broadcast", broadcast, [*FEEDS, {"x": normal(1, 3, WIDTH)}], becomes("RNN"))


def raw(feeds_back):
    """The example in the documentation of raw_rnn, or a decoder that reads its own output."""
    cell, x, n = cells.LSTMCell(UNITS), tf.transpose(sequence(), [1, 0, 2]), lengths()
    rows = tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x)
    batch = tf.shape(x)[1]

    def loop(time, output, state, _):
        finished = time >= n
        row = tf.cond(tf.reduce_all(finished), lambda: tf.zeros([batch, WIDTH]), lambda: rows.read(time))
        if output is None:
            return finished, row, cell.zero_state(batch, tf.float32), None, None
        return finished, row * output[:, :WIDTH] if feeds_back else row, state, output, None

    outputs, last, _ = v1.nn.raw_rnn(cell, loop)
    return outputs.stack(), last


def teacher_forced(feeds_back):
    """Each step is handed its input by the step before, and the first by the caller."""
    cell, x = cells.GRUCell(UNITS), tf.transpose(sequence(), [1, 0, 2])
    steps, batch = tf.shape(x)[0], tf.shape(x)[1]

    def step(t, row, h, written):
        y, h = cell(row, h)
        return t + 1, x[t] * y[:, :WIDTH] if feeds_back else x[t], h, written.write(t, v1.layers.dense(y, 4))

    start = [0, tf.ones([batch, WIDTH]), tf.zeros([batch, UNITS]), tf.TensorArray(tf.float32, steps)]
    _, _, h, written = v1.while_loop(lambda t, *_: t < steps, step, start)
    return written.stack(), h


def helped():
    """What seq2seq's dynamic_decode does with a TrainingHelper."""
    cell, x, n = cells.GRUCell(UNITS), tf.transpose(sequence(), [1, 0, 2]), lengths()
    rows = tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x)

    def read(time, finished):
        return tf.cond(tf.reduce_all(finished), lambda: tf.zeros_like(x[0]), lambda: rows.read(time))

    def step(time, written, h, row, finished):
        y, h = cell(row, h)
        return time + 1, written.write(time, y), h, read(time + 1, time + 1 >= n), finished | (time + 1 >= n)

    written = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[None, UNITS])
    start = [0, written, tf.zeros([tf.shape(x)[1], UNITS]), read(0, tf.equal(n, 0)), tf.equal(n, 0)]
    _, written, h, _, _ = v1.while_loop(lambda *state: ~tf.reduce_all(state[-1]), step, start)
    return written.stack(), h


def dropped(layers, *rates):
    keep = v1.placeholder(tf.float32, [], "keep")
    stack = [cells.DropoutWrapper(cells.LSTMCell(UNITS), **dict.fromkeys(rates, keep)) for _ in range(layers)]
    return v1.nn.dynamic_rnn(cells.MultiRNNCell(stack), sequence(), dtype=tf.float32)


def mapped():
    x = v1.placeholder(tf.float32, [None, None, None, WIDTH], "x")
    cell = cells.GRUCell(UNITS)
    return tf.map_fn(lambda item: v1.nn.dynamic_rnn(cell, item, dtype=tf.float32), x, (tf.float32, tf.float32))


if __name__ == "__main__":
    record_sizes()
    loops = {"lacks": ["LSTM", "GRU"]}
    record_graph("raw", lambda: raw(False), RAGGED, becomes("LSTM"))
    record_graph("raw-fed-back", lambda: raw(True), RAGGED, loops)
    record_graph("teacher-forced", lambda: teacher_forced(False), FEEDS, becomes("GRU"))
    record_graph("teacher-fed-back", lambda: teacher_forced(True), FEEDS, STAYS)
    record_graph("teacher-lengths", helped, [*RAGGED, ragged(2, [-1, -1]), ragged(2, [-1, 2])], becomes("GRU"))
    kept = [{**feed, "keep": np.float32(1)} for feed in FEEDS]
    record_graph("dropout-fed", lambda: dropped(2, "input_keep_prob", "output_keep_prob"), kept, becomes("LSTM"))
    record_graph("dropout-of-state", lambda: dropped(1, "state_keep_prob"), kept, STAYS)
    record_graph("mapped", mapped, [{"x": normal(3, 2, 4, WIDTH)}, {"x": normal(1, 1, 2, WIDTH)}], becomes("GRU"))
