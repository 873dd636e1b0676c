"""Speech from espeak-ng, in many voices and in noise."""

import subprocess

import numpy as np
from scipy.signal import lfilter, resample_poly

RATE = 16000
ACCENTS = ["en-us", "en-gb", "en-gb-scotland", "en-029"]
VARIANTS = ["m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "f5"]


def spoken(text, random):
    voice = f"{random.choice(ACCENTS)}+{random.choice(VARIANTS)}"
    manner = ["-v", voice, "-p", str(random.integers(25, 75)), "-s", str(random.integers(130, 200))]
    wav = subprocess.run(["espeak-ng", "--stdout", *manner, text], capture_output=True, check=True).stdout
    rate = int.from_bytes(wav[24:28], "little")
    return resample_poly(np.frombuffer(wav[44:], np.int16) / 2**15, RATE // 50, rate // 50)


def in_noise(speech, length, random):
    """The speech at some moment and some level, within so many samples of coloured noise."""
    speech = speech[:length]
    noise = lfilter([1], [1, -random.uniform(0, 0.95)], random.normal(size=length))
    sound = noise / noise.std() * 10 ** random.uniform(-3, -1.6)
    start = random.integers(0, length - len(speech) + 1)
    sound[start : start + len(speech)] += speech * random.uniform(0.2, 1)
    return sound.astype(np.float32)
