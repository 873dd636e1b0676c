"""Complex numbers, Fourier transforms and audio features."""

import numpy as np
import tensorflow as tf
from sketch import each, feed, normal, op, uniform


def complex_numbers():
    x, y = feed("x", normal(2, 3), normal(1, 3)), feed("y", normal(3), normal(3))
    z, w = op.Complex(x, y), op.Complex(y * y, -x)
    yield each("Real Imag Conj ComplexAbs Angle Neg Square Exp Log Shape ZerosLike", z)
    yield (
        each("AddV2 Sub Mul RealDiv", z, w),
        z * 1j,
        z * (2 - 3j),
        z / op.Cast(y, tf.complex64),
        op.Cast(z, tf.float32),
    )
    yield op.MatMul(z, w, transpose_b=True), op.BatchMatMulV2(z[None], w[None], adj_x=True), op.Sum(z, 1)
    yield tf.concat([z, w], 0)[::-1, 1:], tf.pad(tf.transpose(z), [[1, 0], [0, 0]]), tf.where(x > 0, z, w)


def fourier():
    x = feed("x", normal(1, 2, 3, 4), normal(2, 2, 2, 5))
    z = op.Complex(x, x[..., ::-1] ** 2)
    yield each("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", z)
    # Lengths that crop and that pad, odd and even.
    for suffix, lengths in (("", [3]), ("", [8]), ("2D", [2, 3]), ("2D", [4, 6]), ("3D", [2, 2, 4])):
        padded = getattr(tf.signal, f"rfft{suffix.lower()}")(x, lengths)
        yield padded, getattr(op, f"IRFFT{suffix}")(z, [2] * (len(lengths) - 1) + [min(lengths[-1], 6)])
    yield tf.signal.rfft(x), tf.signal.irfft(z)


def audio():
    samples = feed("samples", uniform(-1, 1, 70, 2), uniform(-1, 1, 45, 1))
    rate = feed("rate", 16000, 8000, np.int32)
    power = op.AudioSpectrogram(samples, 40, 15, magnitude_squared=True)
    yield power, op.AudioSpectrogram(samples, 16, 20), op.AudioSpectrogram(samples, 45, 9)
    yield op.Mfcc(power, rate, filterbank_channel_count=6, dct_coefficient_count=4)
    yield op.Mfcc(power, 16000, 7000.0, 300.0, 8, 8), op.Mfcc(feed("bins", uniform(0, 2, 1, 2, 257)), rate)
    spectrum = tf.signal.stft(samples[:, 0], 12, 8, 16)
    yield tf.abs(spectrum), tf.signal.inverse_stft(spectrum, 12, 8, 16), tf.signal.dct(samples[:6, 0])
