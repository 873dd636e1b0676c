"""Writes one of Keras's vision networks as TFLite, with seeded weights.

usage: vision.py APPLICATION float32|int8 OUT
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

SIZE = 224


def settle(model, images):
    """Gives each normalisation the statistics of some images, without which the activations would fade to denormals."""
    normalisations = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in normalisations:
        layer.momentum = 0
        # With most units active, a deep network that is not trained does not amplify rounding.
        layer.beta.assign(np.full(layer.beta.shape, 2))
    model(images, training=True)


def main(application, precision, out):
    keras.utils.set_random_seed(0)
    image = keras.Input((SIZE, SIZE, 3), batch_size=1, name="image")
    network = getattr(keras.applications, application)(
        weights=None, input_shape=image.shape[1:], classifier_activation=None
    )
    images = np.random.default_rng(0).uniform(-1, 1, (4, SIZE, SIZE, 3)).astype(np.float32)
    settle(network, images)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(image, network(image)))
    if precision == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([one] for one in np.split(images, len(images)))
    Path(out).write_bytes(converter.convert())


if __name__ == "__main__":
    main(*sys.argv[1:])
