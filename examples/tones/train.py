"""Trains a small convolution and GRU that hear which key of a telephone is down, a hundred times a second.

    pip install -r record/tensorflow/requirements.txt
    python examples/tones/train.py

It makes its own sound, takes under a minute on one core, and writes tones.keras beside this file.
The model takes a whole recording. It knows nothing of streams: `--stream` makes it one.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

RATE, WINDOW, HOP = 8000, 160, 80
STEPS, BATCH, FRAMES = 700, 32, 30
# A key sounds the pitch of its row and that of its column. The class after the twelve keys is "none".
ROWS, COLUMNS, NONE = [697, 770, 852, 941], [1209, 1336, 1477], 12

random = np.random.default_rng(1)


def tone(pitch, length):
    phase = 2 * np.pi * (pitch * random.uniform(0.99, 1.01) * np.arange(length) / RATE + random.random())
    return random.uniform(0.7, 1.3) * np.sin(phase)


def recording():
    """Keys, pauses and stray tones in noise, and the class at the start of each frame's window."""
    length = WINDOW + (FRAMES - 1) * HOP
    sound, classes = np.zeros(length), np.full(length, NONE)
    start = 0
    while start < length:
        part = slice(start, min(start + random.integers(400, 1400), length))
        size, kind, key = part.stop - start, random.random(), random.integers(NONE)
        if kind < 0.55:
            sound[part], classes[part] = tone(ROWS[key // 3], size) + tone(COLUMNS[key % 3], size), key
        elif kind < 0.7:
            sound[part] = tone(random.uniform(100, 2000), size)
        start = part.stop
    sound += random.normal(0, random.choice([0, 0.1, 1, 2.5]) * random.random(), length)
    return 10 ** random.uniform(-1.7, -0.5) * sound[:, None], classes[: FRAMES * HOP : HOP]


def batch(size=BATCH):
    sounds, classes = zip(*(recording() for _ in range(size)), strict=True)
    return np.array(sounds, np.float32), np.array(classes, np.int32)


def build():
    """The filters learn the pitches. Their energies are normalised, so that loudness does not matter."""
    audio = keras.Input([None, 1], name="audio")
    bands = keras.layers.Conv1D(40, WINDOW, strides=HOP, use_bias=False, name="filters")(audio)
    energies = keras.layers.Multiply(name="energies")([bands, bands])
    levels = keras.layers.LayerNormalization(epsilon=1e-7, name="levels")(energies)
    memory = keras.layers.GRU(24, return_sequences=True, name="memory")(levels)
    return keras.Model(audio, keras.layers.Dense(NONE + 1, activation="softmax", name="keys")(memory), name="tones")


def train(model):
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, STEPS), global_clipnorm=1.0)

    @tf.function(jit_compile=True)
    def step(sounds, classes):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(classes, model(sounds)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    for _ in range(STEPS):
        step(*batch())
    sounds, classes = batch(200)
    print(f"{np.mean(model(sounds).numpy().argmax(-1) == classes):.1%} of {classes.size} fresh frames are right")


if __name__ == "__main__":
    keras.utils.set_random_seed(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    listener = build()
    train(listener)
    listener.save(Path(__file__).parent / "tones.keras")
