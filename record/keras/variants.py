"""Layers with LoRA, with quantised weights, and with an activation that has weights."""

import numpy as np


def lora(k):
    x, ids = k.Input((5, 3), name="x"), k.Input((4,), dtype="int32", name="ids")
    layers = [k.layers.Dense(3), k.layers.Conv1D(2, 3), k.layers.EinsumDense("abc,cd->abd", (5, 2), bias_axes="d")]
    table = k.layers.Embedding(9, 3)
    results = [*(layer(x) for layer in layers), table(ids)]
    for layer in [*layers, table]:
        layer.enable_lora(2, lora_alpha=3)
    return [x, ids], results


def quantised(k):
    x, ids = k.Input((5, 6), name="x"), k.Input((4,), dtype="int32", name="ids")
    both, weights_only, table = k.layers.Dense(3, "tanh"), k.layers.Dense(3, use_bias=False), k.layers.Embedding(9, 3)
    results = [both(x), weights_only(x), table(ids)]
    both.quantize("int8")
    weights_only.quantize(config=k.quantizers.Int8QuantizationConfig(activation_quantizer=None))
    table.quantize("int8")
    return [x, ids], results


def weighted_activations(k):
    x = k.Input((5, 3), name="x")
    y = k.layers.Conv1D(2, 3, activation=k.layers.PReLU(shared_axes=[1]))(k.layers.Dense(3, k.layers.PReLU())(x))
    model = k.Model([x], [y])
    # Keras 3 builds the activations only now.
    model([np.ones((1, 5, 3), "f")])
    return model


def nibbles(k):
    x, ids = k.Input((5,), name="x"), k.Input((4,), dtype="int32", name="ids")
    results = []
    for size in (2, None):
        dense, table = k.layers.Dense(3, "tanh"), k.layers.Embedding(9, 5)
        results += [dense(x), table(ids)]
        for layer in (dense, table):
            layer.quantize(config=k.quantizers.Int4QuantizationConfig(block_size=size))
    return [x, ids], results


def quantised_einsums(k):
    x, q = k.Input((3, 4, 2), name="x"), k.quantizers
    forms = [
        ("abcd,cde->abe", (3, 3), "e", q.Int8QuantizationConfig()),
        ("...d,ed->...e", 3, None, q.Int8QuantizationConfig()),
        ("abcd,bce->abde", (3, 2, 2), "de", q.Int8QuantizationConfig(activation_quantizer=None)),
        ("abcd,edc->abe", (3, 3), "e", q.Int4QuantizationConfig(block_size=3)),
        ("ab...,bc->ac...", 2, None, q.Int4QuantizationConfig(block_size=None)),
    ]
    results = []
    for equation, shape, bias_axes, config in forms:
        layer = k.layers.EinsumDense(equation, shape, "tanh", bias_axes)
        results.append(layer(x))
        layer.quantize(config=config)
    # A policy alone names the size of the blocks.
    by_policy = k.layers.Dense(3, dtype="int4/2_from_float32")
    results.append(by_policy(x))
    by_policy._kernel.assign(np.int8([[17, 3], [-30, 5]]))
    return [x], [k.ops.concatenate([k.layers.Flatten()(y) for y in results], -1)]


def quantised_attention(k):
    """The file has the attention's policy, which stays float32, and not those of its projections."""
    x = k.Input((2, 2), name="x")
    model = k.Model([x], [k.layers.MultiHeadAttention(1, 2)(x, x)])
    model.quantize("int8")
    return model
