"""Random operators."""

import numpy as np
import tensorflow as tf
from sketch import each, feed, op


def randomness():
    """Draws differ from run to run, so the results are facts about them that hold by a wide margin."""
    count = feed("count", 4000, 5000, np.int32)

    def near(x, value):
        return tf.abs(tf.reduce_mean(tf.cast(x, tf.float32)) - value) < 0.2

    for shape in ([4000], [count]):
        flat, bell = each("RandomUniform RandomStandardNormal", shape, dtype=tf.float32)
        yield tf.shape(flat), near(4 * flat, 2), tf.reduce_min(flat) >= 0, tf.reduce_max(flat) <= 1
        yield tf.shape(bell), near(bell, 0), near(bell * bell, 1)
    clipped = op.TruncatedNormal([count], tf.float32)
    yield near(clipped, 0), near(3 * clipped * clipped, 2.32), near(tf.reduce_max(tf.abs(clipped)), 1.81)
    dice = op.RandomUniformInt([count], -2, 3)
    yield tf.reduce_min(dice), tf.reduce_max(dice), near(dice, 0)
    order = op.RandomShuffle(tf.range(count))
    yield [tf.reduce_all(tf.equal(numbers, tf.range(count))) for numbers in (order, tf.sort(order))]
    picks = op.Multinomial(np.log([[0.1, 0.1, 0.8], [0.7, 0.2, 0.1]], dtype=np.float32), 4000, output_dtype=tf.int32)
    yield tf.shape(picks), near(picks[0], 1.7), near(picks[1], 0.4)

    size = feed("size", [60, 90, 3], [200, 120, 1], np.int32)
    objects = feed("objects", [[[0.1, 0.2, 0.4, 0.5]]], [[[0.5, 0.5, 0.9, 0.8]]], np.float32)
    limits = {"aspect_ratio_range": [0.8, 1.25], "area_range": [0.2, 0.5], "max_attempts": 500}
    for begin, extent, box in (
        op.SampleDistortedBoundingBox(size, objects, min_object_covered=0.6, **limits),
        op.SampleDistortedBoundingBoxV2(size, objects, 0.6, **limits),
    ):
        start, sides, whole = (tf.cast(vector[:2], tf.float32) for vector in (begin, extent, size))
        yield begin[2], extent[2], tf.shape(box), tf.reduce_all((start >= 0) & (start + sides <= whole))
        yield tf.abs(tf.reduce_prod(sides / whole) - 0.35) < 0.151, tf.abs(sides[1] / sides[0] - 1.025) < 0.25
        yield tf.abs(box[0, 0] - tf.concat([start / whole, (start + sides) / whole], 0)) < 1e-5
        shared = tf.minimum(box[0, 0, 2:], objects[0, 0, 2:]) - tf.maximum(box[0, 0, :2], objects[0, 0, :2])
        yield tf.reduce_prod(tf.nn.relu(shared) / (objects[0, 0, 2:] - objects[0, 0, :2])) > 0.55
    none = tf.zeros([1, 0, 4])
    yield op.SampleDistortedBoundingBoxV2(size, none, 0.9, use_image_if_no_bounding_boxes=True, **limits)


def stateless():
    """These numbers follow from the seed, so they are TensorFlow's own."""
    seed = feed("seed", [7, -3], [2**31 - 1, 0], np.int32)
    shape = feed("shape", [2, 3], [5, 1], np.int32)
    key, counter = op.StatelessRandomGetKeyCounter(seed)
    keyed = key, counter, op.StatelessRandomGetAlg()
    yield key, counter, op.StatelessRandomGetKeyCounterAlg(tf.constant([2**40, -1], tf.int64))
    yield each("StatelessRandomUniform StatelessRandomNormal", shape, seed)
    yield op.StatelessRandomUniformV2(shape, *keyed, dtype=tf.float64), op.StatelessRandomNormalV2([3], *keyed)
    yield op.StatelessRandomUniformInt(shape, seed, -5, 9), op.StatelessRandomUniformFullInt([3], seed, tf.int32)
    yield op.StatelessRandomUniformIntV2(shape, *keyed, np.int64(-(2**62)), np.int64(2**62))
    yield op.StatelessRandomUniformFullIntV2([5], key, np.uint64([2**64 - 2, 4]), 3)
    yield tf.cast(op.StatelessRandomUniformV2([5], *keyed, dtype=tf.float16), tf.float32)
