"""Trains a GRU keyword spotter of the size of "Hello Edge"'s smallest, and quantises it with TensorFlow.

usage: spotter.py FOLDER
"""

import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from cases import relative_error, write_case, write_peers
from scipy.fft import dct
from speech import RATE, in_noise, spoken

WORDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go", "marvin"]
VOICES, TAKES = 40, 5
FRAMES, COEFFICIENTS, UNITS = 25, 10, 154
MEL = tf.signal.linear_to_mel_weight_matrix(40, RATE // FRAMES // 2 + 1, RATE, 20, 4000).numpy()


def mfcc(sound):
    frames = sound.reshape(FRAMES, -1)
    spectrum = np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1])))
    return dct(np.log(spectrum @ MEL + 1e-6), norm="ortho")[:, :COEFFICIENTS].astype(np.float32) / 4


def examples(voices, random):
    """The last class is silence."""
    said = [(spoken(word, random), label) for _ in range(voices) for label, word in enumerate(WORDS)]
    said += [(np.zeros(0), len(WORDS))] * voices
    takes = [(mfcc(in_noise(speech, RATE, random)), label) for speech, label in said for _ in range(TAKES)]
    order = random.permutation(len(takes))
    return [np.array(column)[order] for column in zip(*takes, strict=True)]


def network(**manner):
    features = keras.Input((FRAMES, COEFFICIENTS), batch_size=manner.pop("batch_size", None), name="features")
    state = keras.layers.GRU(UNITS, name="gru", **manner)(features)
    return keras.Model(features, keras.layers.Dense(len(WORDS) + 1, activation="softmax", name="scores")(state))


def trained(features, labels):
    model = network()
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    model.fit(features, labels, batch_size=64, epochs=10, verbose=0)
    return model.get_weights()


def quantized(weights, calibration):
    """TensorFlow's quantiser takes a GRU only once it is unrolled."""
    model = network(batch_size=1, unroll=True)
    model.set_weights(weights)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([one[None]] for one in calibration)
    return converter.convert()


def main(folder):
    warnings.simplefilter("ignore")
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    features, labels = examples(VOICES, random)
    held, truth = examples(VOICES // 5, random)
    calibration = features[:200]
    model = network(batch_size=1)
    model.set_weights(trained(features, labels))
    expected = model(held).numpy()
    print(f"{np.mean(expected.argmax(1) == truth):.1%} of the held words are right")
    write_case(folder, [{"features": calibration}], [{"features": held[:, None]}], [expected[:, None]])
    model.save(folder / "model.keras")

    peer = quantized(model.get_weights(), calibration)
    (folder / "peer.tflite").write_bytes(peer)
    run = Interpreter(model_content=peer).get_signature_runner()
    scores = [next(iter(run(features=one[None]).values())) for one in held]
    write_peers(folder, {"TensorFlow, calibrated": (len(peer), relative_error([expected], scores))})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
