"""Models that take text and categories."""

import numpy as np

CORPUS = ["The cat sat on the mat.", "A dog! A dog, and the CAT.", "Été\tà Paris", "the end"]
SAMPLES = [*CORPUS, "", "  the... zebra?\vsat ", "cat", "dog"]


def draw(rng, shape):
    return rng.choice(SAMPLES, shape)


def adapted(layer, data=CORPUS):
    layer.adapt(np.array(data, object))
    return layer


def vectorized(k):
    """ONNX can say all of these."""
    L = k.layers
    text = k.Input((1,), dtype="string", name="text")
    words = k.Input((6,), dtype="string", name="words")
    indices = L.StringLookup(vocabulary=["cat", "[UNK]", "dog"], mask_token="")(words)
    padded = {"max_tokens": 300, "pad_to_max_tokens": True, "standardize": "lower"}
    return [text, words], [
        adapted(L.TextVectorization(output_sequence_length=5))(text),
        adapted(L.TextVectorization(ngrams=2, standardize=None))(text),
        adapted(L.TextVectorization(ngrams=(1, 3), output_mode="tf_idf", standardize="lower"))(text),
        adapted(L.TextVectorization(output_mode="multi_hot", **padded))(text),
        L.TextVectorization(vocabulary=["cat", "dog"], split=None, standardize=None, output_sequence_length=8)(words),
        indices,
        L.StringLookup(vocabulary=["x", "ÿ"], mask_token="-", invert=True)(indices),
        L.StringLookup(vocabulary=["cat", "dog"], idf_weights=[0.5, 2.0], output_mode="tf_idf")(words),
        adapted(L.StringLookup(num_oov_indices=0, output_mode="one_hot"), SAMPLES)(text),
        L.IntegerLookup(vocabulary=[40, 2**40], invert=True)(indices),
    ]


def hashed(k):
    L = k.layers
    text = k.Input((1,), dtype="string", name="text")
    words = k.Input((6,), dtype="string", name="words")
    number = k.Input((1,), dtype="int64", name="number")
    return [text, words, number], [
        adapted(L.TextVectorization(split="character", output_mode="count", ngrams=2, max_tokens=20))(text),
        L.StringLookup(vocabulary=["cat"], mask_token="", num_oov_indices=5)(words),
        L.Hashing(7, mask_value="")(words),
        L.Hashing(9, salt=[3, 4], output_mode="multi_hot")(words),
        L.Hashing(5, salt=11, mask_value=3, output_mode="one_hot")(number),
        L.HashedCrossing(11)([text, number]),
        L.HashedCrossing(4, output_mode="one_hot")([text, text]),
    ]
