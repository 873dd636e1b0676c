"""Trains a GRU to follow the pitch of a noisy tone, on data that it makes itself, and writes pitch.keras."""

from pathlib import Path

import keras
import numpy as np

RATE, FRAME, FRAMES = 8000, 16, 40
rng = np.random.default_rng(0)


def tones(count):
    """Each jumps from one pitch to another, somewhere along its length. The target is in kHz."""
    pitches = rng.uniform(200, 1800, (2, count, 1))
    hertz = np.where(np.arange(FRAMES) < rng.integers(0, FRAMES, (count, 1)), *pitches)
    phase = np.cumsum(np.repeat(hertz, FRAME, axis=1), axis=1) * 2 * np.pi / RATE + rng.uniform(0, 7, (count, 1))
    sound = rng.uniform(0.4, 1, (count, 1)) * np.sin(phase) + rng.normal(0, 0.15, phase.shape)
    return sound.reshape(count, FRAMES, FRAME), hertz[..., None] / 1000


def build():
    samples = keras.Input((None, FRAME), name="samples")
    hidden = keras.layers.GRU(32, return_sequences=True)(samples)
    return keras.Model(samples, keras.layers.Dense(1, name="khz")(hidden))


keras.utils.set_random_seed(0)
model = build()
model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, 3000)), "mae", steps_per_execution=50)
model.fit(*tones(32000), batch_size=32, epochs=3, verbose=2)

# A copy that was never compiled has no optimiser to save.
bare = build()
bare.set_weights(model.get_weights())
bare.save(Path(__file__).with_name("pitch.keras"))
