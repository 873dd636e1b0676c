"""Strings. Joining and comparing them needs opset 20."""

import numpy as np
import tensorflow as tf
from sketch import each, feed, op


def strings():
    words = feed("words", [["Ab", "cD"], ["", "e f"]], [["Ünï", "Zz"]])
    digits = feed("digits", ["12", "-3"], ["7"])
    numbers = feed("numbers", [[3, -40], [999, 7]], [[2**40, 0]], np.int64)
    yield each("StringLower StringUpper", words, encoding="utf-8"), each("StringLower StringUpper", words)
    yield op.StringJoin([words, "x", words], "-"), op.Add(words, "!"), op.Equal(words, "cD"), op.AsString(numbers)
    yield op.StringToNumber(digits), op.StringToNumber(digits, tf.int32), op.StringToNumber(digits + ".5e1")
