"""Resizing, cropping, colours and suppression."""

from itertools import product

import numpy as np
import tensorflow as tf
from sketch import each, feed, normal, op, uniform


def resizing():
    x = feed("x", normal(1, 4, 6, 1), normal(2, 5, 3, 1))
    fed = feed("size", [3, 14], [1, 4], np.int32)
    modes = ({}, {"align_corners": True}, {"half_pixel_centers": True})
    for mode, size in product(modes, ([7, 4], [2, 1], tf.shape(x)[1:3] * [2, 3], fed)):
        yield each("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", x, size, **mode)
        if "half_pixel_centers" not in mode:
            yield op.ResizeArea(x, size, **mode)
    yield each("ResizeBilinear ResizeNearestNeighbor", tf.cast(tf.abs(x) * 50, tf.uint8), [3, 4])


def images():
    x = feed("x", uniform(0, 1, 2, 4, 5, 3), uniform(0, 1, 1, 5, 4, 3))
    boxes = feed("boxes", [[0.1, 0.2, 0.8, 0.9], [0.9, 1.2, -0.3, 0.1]], [[0, 0, 1, 1]], np.float32)
    owners = feed("owners", [1, 0], [0], np.int32)
    grey = [[0, 0, 0], [0.5, 0.5, 0.5], [1, 0, 0], [0.7, 0.7, 0.2], [0.2, 0.7, 0.7], [0.7, 0.2, 0.7]]
    colours = feed("colours", uniform(0, 1, 2, 4, 3), [grey], np.float32)
    for method, size in product(("bilinear", "nearest"), ([3, 4], [1, 2])):
        yield op.CropAndResize(x, boxes, owners, size, method=method, extrapolation_value=-2.0)
    for padding, (strides, rates) in product(
        ("SAME", "VALID"), (([1, 2, 3, 1], [1] * 4), ([1, 3, 2, 1], [1, 2, 1, 1]))
    ):
        yield op.ExtractImagePatches(x[..., :2], [1, 2, 3, 1], strides, rates, padding)
    yield each("RGBToHSV HSVToRGB", colours), op.AdjustContrastv2(x, 1.7)
    yield [op.AdjustHue(colours, delta) for delta in (0.3, -0.85)]
    yield [op.AdjustSaturation(colours, factor) for factor in (0.4, 3.0)]


def detection():
    def scatter(*shape):
        corners = uniform(-0.1, 0.5, *shape, 2)
        return np.concatenate([corners, corners + uniform(0.3, 0.7, *shape, 2)], -1)

    boxes = feed("boxes", scatter(2, 8, 3), scatter(1, 5, 3))
    scores = feed("scores", uniform(0, 1, 2, 8, 3), uniform(0, 1, 1, 5, 3))
    most = feed("most", 3, 7, np.int32)
    one = boxes[0, :, 0], scores[0, :, 0], most
    yield op.NonMaxSuppressionV2(*one, 0.3), op.NonMaxSuppressionV2(one[0], -one[1], most, 0.3)
    yield op.NonMaxSuppressionV3(*one, 0.4, 0.3), op.NonMaxSuppressionV3(*one, 0.4, 2.0)
    yield op.NonMaxSuppressionV3(tf.gather(one[0], [2, 3, 0, 1], axis=1), *one[1:], 0.3, float("-inf"))
    # A score that equals the threshold does not pass it.
    yield op.NonMaxSuppressionV3(*one, 1.0, one[1][0])
    for pad in (False, True):
        yield op.NonMaxSuppressionV4(*one, 0.3, 0.2, pad), op.NonMaxSuppressionV5(*one, 0.3, 0.2, 0.0, pad)
        yield op.CombinedNonMaxSuppression(boxes, scores, 2, 7, 0.3, 0.4, pad_per_class=pad, clip_boxes=pad)
    yield op.CombinedNonMaxSuppression(boxes[:, :, :1], scores, 3, most, 0.5, 0.1)


def filters():
    x = feed("picture", normal(1, 7, 5, 1), normal(2, 3, 6, 1))
    for kernel in "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split():
        yield op.ScaleAndTranslate(x, [3, 5], [0.4, 1.3], [0.2, -1.1], kernel, kernel != "lanczos5")
    yield tf.image.resize(x, [2, 4], antialias=True)
    maps = [[0.9, -0.4, -1.3, 0.5, 1.7, -2.2, 0.02, 0.05]]
    for mode, interpolation in zip(
        ("CONSTANT", "NEAREST", "REFLECT", "WRAP"), 2 * ("BILINEAR", "NEAREST"), strict=True
    ):
        yield op.ImageProjectiveTransformV3(x, maps, [5, 4], 0.5, interpolation, mode)
    yield op.ImageProjectiveTransformV2(x, maps, [4, 4], "NEAREST")
    yield op.Dilation2D(x, normal(2, 3, 1), [1, 2, 1, 1], [1, 1, 2, 1], "SAME")
    yield op.ExtractVolumePatches(x[None], [1, 1, 2, 3, 1], [1, 1, 3, 2, 1], "SAME")


def softly():
    corners = uniform(0, 1, 7, 2)
    boxes = feed("regions", np.hstack([corners, corners + 0.8]), np.zeros([0, 4], np.float32))
    scores = feed("merits", uniform(0, 1, 7), np.zeros(0, np.float32))
    yield op.NonMaxSuppressionV5(boxes, scores, 6, 0.3, 0.25, 0.4, pad_to_max_output_size=True)
    yield op.NonMaxSuppressionV5(boxes, scores - 2, 7, 0.3, -9.0, 0.4)
    yield op.NonMaxSuppression(boxes, scores, 4, 0.3)
    yield op.NonMaxSuppressionWithOverlaps(boxes[:, :1] * boxes[:, 1], scores, 5, 0.3, 0.1)
