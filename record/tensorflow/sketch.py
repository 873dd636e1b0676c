"""What the families of operators are written with."""

import inspect

import numpy as np
import tensorflow as tf

random = np.random.RandomState()


class RawOperators:
    """`op.Conv2D(x, kernel, …)` adds exactly that node, where the public functions may choose another."""

    def __getattr__(self, name):
        make = getattr(tf.raw_ops, name)
        names = inspect.signature(make).parameters
        return lambda *operands, **attrs: make(**dict(zip(names, operands, strict=False)), **attrs)


op = RawOperators()


def each(names, *operands, **attrs):
    return [getattr(op, name)(*operands, **attrs) for name in names.split()]


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def uniform(low, high, *shape):
    return random.uniform(low, high, shape).astype(np.float32)


def integers(low, high, *shape):
    return random.randint(low, high, shape).astype(np.int32)


def feed(name, first, second=None, dtype=None):
    """An input, with its value in each of two runs. A size in which they differ is dynamic."""
    arrays = [np.asarray(value, dtype) for value in (first, first if second is None else second)]
    shape = [a if a == b else None for a, b in zip(arrays[0].shape, arrays[1].shape, strict=True)]
    placeholder = tf.compat.v1.placeholder(tf.as_dtype(arrays[0].dtype), shape, name)
    tf.compat.v1.add_to_collection("feeds", (placeholder, arrays))
    return placeholder


def stand_in(name, operands, results, **attrs):
    """A node that has no kernel for the CPU. TensorFlow computes the equivalent `results`, and the file holds it."""
    made = tf.identity_n(results, name=name.lstrip("_"))
    inputs = [tf.convert_to_tensor(operand).name for operand in operands]
    node = tf.compat.v1.NodeDef(name=made[0].op.name, op=name, input=inputs)
    for key, value in attrs.items():
        node.attr[key].CopyFrom(attribute(value))
    tf.compat.v1.add_to_collection("stand_ins", node)
    return made


def attribute(value):
    items = value if isinstance(value, list) else [value]
    field = {bool: "b", int: "i", float: "f", str: "s"}[type(items[0])]
    items = [item.encode() if field == "s" else item for item in items]
    return tf.compat.v1.AttrValue(**({"list": {field: items}} if isinstance(value, list) else {field: items[0]}))
