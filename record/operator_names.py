"""Writes a framework's own list of operators, to which scripts/left-out is held.

    python record/operator_names.py FRAMEWORK…

Each framework needs its own environment.
"""

import sys
import textwrap

from case import FIXTURES


def tensorflow():
    import tensorflow as tf

    return [name for name in dir(tf.raw_ops) if not name.startswith("_")]


def keras():
    """The layers of Keras 3 and of Keras 2, by their classes."""
    import keras
    import tf_keras

    found = [(k, item) for k in (keras, tf_keras) for item in vars(k.layers).values() if isinstance(item, type)]
    return [item.__name__ for k, item in found if issubclass(item, k.layers.Layer)]


def keras_ops():
    """The classes under which a call of keras.ops is saved."""
    from keras.src.ops.operation import Operation

    def leaves(base):
        return [item for child in base.__subclasses__() for item in (child, *leaves(child))]

    return [item.__name__ for item in leaves(Operation) if item.__module__.startswith("keras.src.ops")]


def tflite():
    from ai_edge_litert.schema_py_generated import BuiltinOperator

    return [name for name in vars(BuiltinOperator) if name.isupper()]


def mxnet():
    """Under the names that a symbol is saved with. The registry has many more for Python's sake."""
    import ctypes

    import mxnet as mx
    from mxnet.base import _LIB

    def saved_name(name):
        handle, saved = ctypes.c_void_p(), ctypes.c_char_p()
        _LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle))
        _LIB.MXSymbolGetAtomicSymbolName(handle, ctypes.byref(saved))
        return saved.value.decode()

    names = map(saved_name, mx.operator.get_all_registered_operators())
    return [name for name in names if "backward" not in name.lower()]


def onnx():
    from onnx import defs

    return [schema.name for schema in defs.get_all_schemas_with_history()]


def pytorch():
    """The core ATen set, to which `run_decompositions` brings every program."""
    import torch

    def is_core(name):
        name, _, overload = name.partition(".")
        return torch.Tag.core in getattr(getattr(torch.ops.aten, name), overload or "default").tags

    names = [name[len("aten::") :] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    return [name.partition(".")[0] for name in names if is_core(name)]


if __name__ == "__main__":
    for framework in sys.argv[1:]:
        names = sorted(set(globals()[framework]()))
        (FIXTURES / "operator-names" / f"{framework}.txt").write_text(textwrap.fill(" ".join(names), 120) + "\n")
