"""What ONNX cannot say of strings: hashes, lengths, characters and regular expressions that replace."""

import numpy as np
import tensorflow as tf
from sketch import each, feed, op

# FarmHash has a branch for each of these ranges of lengths.
LENGTHS = [0, 1, 3, 4, 7, 8, 15, 16, 17, 32, 33, 64, 65, 128, 129, 200]


def hashes():
    x = feed("texts", [("Pack my böx with five dozen jugs. " * 6)[:n] for n in LENGTHS], ["ÿ€𝄞"])
    yield each("StringToHashBucket StringToHashBucketFast", x, num_buckets=2**40 + 3)
    yield op.StringToHashBucketStrong(x, 1000003, [133, -7])


def crosses():
    x = feed("pairs", ["a b", "", "c"], ["d e f"])
    ids = feed("ids", [[1, -2], [3, 4], [2**40, 6]], [[7, 8]], np.int64)
    places, words, shape = op.StringSplitV2(x, "")
    yield op.SparseCross([places], [words], [shape], [ids], True, 1000, 0xDECAFCAFFE, tf.int64, tf.int64)
    yield op.SparseCross([places], [words], [shape], [op.AsString(ids)], False, 0, 0, tf.string, tf.string)


def characters():
    x = feed("phrases", [" aß€𝄞 ", "abbc", "x\ty"], ["no"])
    yield op.StringLength(x), op.StringLength(x, "UTF8_CHAR"), op.StringStrip(x), op.StringSplit(x[-1:], "")
    yield op.Substr(x, 1, 3, "UTF8_CHAR"), op.Substr(x, -1, 5)
    splits, points = op.UnicodeDecode(x, "UTF-8")
    yield op.UnicodeDecodeWithOffsets(x, "UTF-8"), op.UnicodeEncode(points * 9, splits, "UTF-8")
    yield op.StaticRegexReplace(x, "b*", "-"), op.StaticRegexReplace(x, r"(\S)(\w|€)", r"\2\\\1")


def patterns():
    """Where JavaScript's regular expressions mean something else, or would backtrack without end."""
    x = feed("lines", ["abab a.\r\nAb", "é𝄞K\u212a", "a" * 50 + "!"], [""])
    for pattern in (r"(?:(a)|b)+", r"(?i:(k))\b", r"a(?i)(b)|a", r"(?s:\.(.+))", r"(?U)(a+)b?", r"(\Qa.\E|\142){1,2}"):
        yield op.StaticRegexReplace(x, pattern, r"<\1>")
    yield op.StaticRegexReplace(x, "(?m)$", "|"), op.StaticRegexFullMatch(x, r"(\w+\s?)+")
