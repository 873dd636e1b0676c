"""The functions of the Lambda layers. Python 3.5 must be able to read this, and nothing here needs Keras until called.

Each takes a pair of tensors of [batch, 4, 6], but those in SINGLE, which take one.
"""

# ruff: noqa: F821, N812 - the recorder gives the globals


def distance(pair):
    p, q = pair
    d = p - q
    return K.sqrt(K.maximum(K.sum(d * d, axis=-1, keepdims=True), K.epsilon()))


def arithmetic(pair):
    x, y = pair[0], pair[-1]
    x, y = y, x
    z = w = -x / 127.5 - 1 + 2 * y**2
    z *= 0.5
    z -= (x // 0.75) + 3 % (y * y + 1)
    return [z, w @ tf.transpose(y, [0, 2, 1]), tf.cast(~(x > y) & (x <= 0.5) | (y >= 1), "float32")]


def indexing(x):
    _, rows, columns = K.int_shape(x)
    half = columns // 2
    return x[:, 1:, :half], x[..., ::-2], x[:, -1, None, int(rows / 2) : 5], x[1:], x[:, :, tf.newaxis, 0]


def shapes(x):
    batch = K.shape(x)[0]
    sizes = x.get_shape().as_list()
    flat = K.reshape(x, (batch, sizes[1] * sizes[2]))
    turned = tf.reshape(tensor=x, shape=[-1] + sizes[:0:-1])
    return flat / np.sqrt(x.shape[-1]), turned, tf.reshape(x, [-1, *sizes[1:], 1]), x - np.array([1, 2, 3, 4, 5, 6.5])


def imports(x):
    import tensorflow as flow
    from tensorflow import nn

    a, b = flow.split(x, 2, axis=2)
    return flow.concat(values=[nn.relu(a), flow.nn.sigmoid(b)], axis=1), flow.einsum("bij,bkj->bik", a, b)


def backend(pair):
    x, y = pair
    return [
        K.sqrt(x) + K.clip(x, -0.5, None) + K.relu(y, 0.1, 0.5) + K.elu(x, 0.5) + K.hard_sigmoid(y) + K.pow(x, 2),
        K.concatenate([K.l2_normalize(x, axis=1), K.softmax(y), K.cumsum(x, 1)]),
        K.stack([K.mean(x, 1), K.std(x, 1), K.var(x, 1), K.max(y, 1), K.mean(K.greater(x, y), 1)], axis=1),
        K.batch_dot(x, y, axes=2),
        K.batch_dot(x[:, 0], y[:, 0]),
        K.batch_dot(x[:, :, 0], y),
        K.dot(x, K.constant([[1], [2], [3], [4], [5], [6]])),
        K.one_hot(K.argmax(x), 6) * K.cast(K.expand_dims(K.argmin(y)), K.floatx()),
        K.repeat(K.batch_flatten(K.permute_dimensions(x, (0, 2, 1))), 2),
        K.tile(K.repeat_elements(K.reverse(x, 1), 2, 2), [1, 2, 1]),
        K.gather(K.flatten(x), [3, 1]),
    ]


def images(x):
    image = tf.expand_dims(x, -1)
    return [
        tf.compat.v2.image.resize(image, (6, 9)),
        tf.compat.v1.image.resize_bilinear(image, (6, 9), align_corners=True),
        tf.compat.v1.image.resize_nearest_neighbor(image, (5, 7)),
        tf.nn.max_pool2d(image, 2, 2, "VALID"),
        tf.nn.avg_pool(image, [1, 3, 2, 1], [2, 1], padding="SAME"),
        image + tf.random.normal(tf.shape(image), 2.0, 0.0) + K.random_uniform((1,), 3.0, 3.0),
    ]


def operations(pair):
    x, y = pair
    batch, rows, _ = ops.shape(x)
    joined = keras.ops.concatenate([x, y], axis=1)
    padded = ops.pad(ops.nn.leaky_relu(x), [[0, 0], [1, 0], [0, 2]], "constant", 2.0)
    promoted = ops.multiply(ops.argmax(x, 1), ops.mean(y, axis=1))
    return ops.reshape(joined, (batch, rows, -1)), padded, promoted, ops.cumsum(x)


def closed(scale, count, means):
    return lambda x, shift=2.0, gain=1: (x[:, :count] * scale - means) * gain + shift / count + means[1]


closure = closed(3.0, 2, [1, 2.5, 3, 4, 5, 6])

SINGLE = [indexing, shapes, imports, images, closure]
READ = dict(((f.__name__, f) for f in [distance, arithmetic, backend, operations] + SINGLE[:-1]), closure=closure)

REFUSED = {
    "branch": lambda x: x if x.shape[1] > 2 else -x,
    "comprehension": lambda x: [x * i for i in (1, 2)],
    "helper": lambda x: preprocess(x),
    "system": lambda x: tf.io.read_file("secret"),
    "equality": lambda x: x == 0,
    "open_size": lambda x: x / x.shape[0],
    "mixture": lambda x: tf.cast(x, "int32") * 0.5,
    "root": lambda x: K.sqrt(x),
    "resize": lambda x: tf.image.resize(x[..., None], (8, 8)),
    "rows": lambda x: x - tf.reduce_mean(x),
}
