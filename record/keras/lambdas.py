"""Models of Lambda layers. Their source is compiled under a bare name, since bytecode holds its file's path."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tensorflow as tf
from models import is_3


def compiled(k, source):
    backend = tf.keras.backend if is_3(k) else k.backend
    scope = {"__name__": "formulas", "K": backend, "tf": tf, "np": np, "keras": k, "ops": getattr(k, "ops", None)}
    exec(compile(source, "formulas.py", "exec"), scope)
    return scope


def formulas(k):
    scope = compiled(k, (Path(__file__).parent / "python" / "formulas.py").read_text())
    x, y = k.Input((4, 6), name="x"), k.Input((4, 6), name="y")
    results = []
    for name, function in scope["READ"].items():
        if name == ("backend" if is_3(k) else "operations"):
            continue
        # Keras 3 saves the code of no other function.
        function.__name__ = "<lambda>"
        layer = k.layers.Lambda(function, arguments={"gain": 4.0} if name == "closure" else None, name=name)
        results += tf.nest.flatten(layer(x if function in scope["SINGLE"] else [x, y]))
    return [x, y], results


def masks(k):
    scope = compiled(k, "same, double, kept = lambda x: x, lambda x: x * 2, lambda x, mask: mask")
    ids = k.Input((None,), dtype="int32", name="ids")
    layers = {
        "same": k.layers.Lambda(scope["same"]),
        "ended": k.layers.Lambda(scope["double"]),
        "kept": k.layers.Lambda(scope["double"], mask=scope["kept"]),
        "steps": k.layers.TimeDistributed(k.layers.Lambda(scope["double"])),
    }
    embedded = [(name, layer(k.layers.Embedding(9, 3, mask_zero=True)(ids))) for name, layer in layers.items()]
    return [ids], [k.layers.SimpleRNN(2, name=name)(x) for name, x in embedded]


def images(k):
    """As people prepare a camera's pictures. Old versions of Keras had TensorFlow 1 as `K.tf`."""
    source = """
functions = {
    "smaller": lambda x: K.tf.image.resize_images(x, (3, 4)),
    "nearest": lambda x: ktf.image.resize_images(x, [7, 4], 1, align_corners=True),
    "gray": lambda x: tf.image.rgb_to_grayscale(x),
}
"""
    scope = compiled(k, source)
    scope.update(K=SimpleNamespace(tf=tf.compat.v1), ktf=tf.compat.v1)
    x = k.Input((5, 6, 3), name="x")
    return [x], [k.layers.Lambda(function, name=name)(x) for name, function in scope["functions"].items()]


EVERYDAY = [
    "abs(x - 1) * max(2, 3) / min([4, abs(-5.0)])",
    "sum([x, x * 2])",
    "K.arange(3, dtype='float32') + K.cast_to_floatx(K.arange(1, 7, 2))",
    "K.switch(x[:, :, 0, 0] > 0, x, K.in_train_phase(x * 2, K.bias_add(x, K.constant([1, 2, 3]))))",
    "K.spatial_2d_padding(K.resize_images(x, 2, 1, 'channels_last'), ((1, 0), (0, 2)))",
    "K.temporal_padding(x[:, 0], (1, 2))",
    "keras.activations.hard_sigmoid(x) * tf.fill(tf.shape(x), 2.0)",
    "tf.nn.lrn(tf.image.per_image_standardization(x), 2, 1.0, 0.1)",
    "tf.nn.moments(x, [1, 2])[1][:, :2] + tf.math.top_k(x[:, 0, 0], 2).values",
]


def everyday(k):
    x = k.Input((2, 3, 3), name="x")
    return [x], [k.layers.Lambda(compiled(k, f"f = lambda x: {formula}")["f"])(x) for formula in EVERYDAY]
