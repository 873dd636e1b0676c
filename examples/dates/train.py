"""Trains a bidirectional LSTM that reads a date, written in one of many ways, and gives the digits of YYYYMMDD.

    pip install -r record/tensorflow/requirements.txt
    python examples/dates/train.py

It makes its own data, takes about a minute on one core, and writes saved_model/ beside this file.
"""

import calendar
import datetime
import random
import shutil
from collections import defaultdict
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

STEPS, BATCH, UNITS, DIGITS = 4000, 64, 40, 8
FORMS = [
    "{d} {month} {y}",
    "{month} {d}, {y}",
    "{month} {dth} {y}",
    "{dth} {month}, {y}",
    "the {dth} of {month} {y}",
    "{weekday}, {d} {month} {y}",
    "{weekday} {month} {dth}, {y}",
    "{dd}-{month}-{y}",
    "{y} {month} {d}",
    "{d}.{m}.{y}",
    "{dd}.{mm}.{y}",
    "{m}/{d}/{y}",
    "{mm}/{dd}/{y}",
    "{y}/{mm}/{dd}",
    "{y}-{m}-{d}",
]


def ordinal(day):
    return f"{day}{'th' if 11 <= day <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def example():
    """A date from 1900 to 2099: the codes of its characters, and its digits."""
    date = datetime.date(1900, 1, 1) + datetime.timedelta(random.randrange(73049))
    month, weekday = calendar.month_name[date.month], calendar.day_name[date.weekday()]
    text = random.choice(["", "", "", "on ", "due ", "born ", "since "]) + random.choice(FORMS).format(
        y=date.year,
        m=date.month,
        mm=f"{date.month:02}",
        d=date.day,
        dd=f"{date.day:02}",
        dth=ordinal(date.day),
        month=random.choice([month, month[:3]]),
        weekday=random.choice([weekday, weekday[:3]]),
    )
    text = random.choice([text, text, text.lower(), text.upper()])
    return list(text.encode()), [int(digit) for digit in f"{date:%Y%m%d}"]


def batches():
    """The texts of a batch have one length, so that there is no padding to learn."""
    waiting = defaultdict(list)
    while True:
        text, digits = example()
        waiting[len(text)].append((text, digits))
        if len(waiting[len(text)]) == BATCH:
            yield [np.array(column, np.int32) for column in zip(*waiting.pop(len(text)), strict=True)]


def build():
    """Each of the eight digits attends to the characters that it needs."""
    text = keras.Input([None], dtype="int32")
    characters = keras.layers.Embedding(128, 24)(text)
    states = keras.layers.Bidirectional(keras.layers.LSTM(UNITS, return_sequences=True))(characters)
    attention = keras.layers.Softmax(axis=1)(keras.layers.Dense(DIGITS)(states))
    gathered = keras.layers.Dot(axes=1)([attention, states])
    return keras.Model(text, keras.layers.Dense(10)(gathered))


def train(model):
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.015, STEPS), global_clipnorm=1.0)

    @tf.function(input_signature=[tf.TensorSpec([BATCH, None], tf.int32), tf.TensorSpec([BATCH, DIGITS], tf.int32)])
    def step(text, digits):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(digits, model(text)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    data = batches()
    for _ in range(STEPS):
        step(*next(data))
    predict = tf.function(model, input_signature=[tf.TensorSpec([BATCH, None], tf.int32)])
    right = [(predict(text).numpy().argmax(-1) == digits).all(-1) for text, digits in (next(data) for _ in range(100))]
    print(f"{np.mean(right):.2%} of {np.size(right)} fresh dates are read correctly")


def save(model, folder):
    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32, name="text")])
    def read(text):
        probabilities = tf.nn.softmax(model(text))
        return {
            "digits": tf.argmax(probabilities, -1, tf.int32),
            "confidence": tf.reduce_prod(tf.reduce_max(probabilities, -1), -1),
        }

    module = tf.Module()
    module.weights = list(read.get_concrete_function().variables)
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(module, folder, read, tf.saved_model.SaveOptions(experimental_custom_gradients=False))


if __name__ == "__main__":
    keras.utils.set_random_seed(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    reader = build()
    train(reader)
    save(reader, str(Path(__file__).parent / "saved_model"))
