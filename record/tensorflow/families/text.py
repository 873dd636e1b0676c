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


def sentences():
    return feed("sentences", [" The cat,\tsat. ", "", "a,b,,c\nü"], [",", "x"])


def splits():
    x = sentences()
    yield op.StringSplitV2(x, ""), op.StringSplitV2(x, ","), op.StringSplitV2(x, ",", maxsplit=1)
    yield op.StringSplit(x, " ,"), op.StringSplit(x, ",", skip_empty=False)
    yield op.StaticRegexReplace(x, "[[:punct:]]", ""), op.RegexReplace(x, ",", "--", replace_global=False)
    yield op.StaticRegexFullMatch(x, r"[\w,]*\s?\pL"), op.RegexFullMatch(x, "(?i).*THE.*")
    tokens = op.StringSplitV2(x, "")
    rows = tf.RaggedTensor.from_value_rowids(tokens.values, tokens.indices[:, 0], tokens.shape[0], validate=False)
    for padding in (0, -1):
        yield op.StringNGrams(rows.values, rows.row_splits, "_", [1, 3], "<", ">", padding, False)
    yield op.UnsortedSegmentJoin(rows.values, tokens.shape[0] - 1 - tokens.indices[:, 0], 4, "+")
    grid = tf.stack([x, x + "!"])
    yield op.ReduceJoin(grid, [0, 1], separator="/"), op.ReduceJoin(grid, [-1], keep_dims=True)


def tables():
    x = feed("keys", ["b", "é", ""], ["a"])
    keys, values = ["a", "é", "c"], tf.constant([5, 6, 7], tf.int64)
    old, mutable = op.HashTable(tf.string, tf.int64, shared_name="old"), op.MutableHashTableV2(tf.string, tf.int64)
    for fill in (op.InitializeTable(old, keys, values), op.LookupTableImportV2(mutable, keys, values)):
        tf.compat.v1.add_to_collection("initializers", fill)
    missing = tf.constant(-1, tf.int64)
    yield op.LookupTableFind(old, x, missing), op.LookupTableSize(old), op.LookupTableFindV2(mutable, x, missing)


def counts():
    ids = feed("ids", [3, 0, 3, 9, 1], [2], np.int64)
    splits = feed("splits", [0, 3, 3, 5], [0, 1], np.int64)
    yield [op.RaggedBincount(splits, ids, np.int64(4), tf.zeros([0]), binary) for binary in (False, True)]
