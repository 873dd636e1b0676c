"""Builds TFLite files operator by operator, and records what the interpreter gives for them."""

import sys
import zlib
from pathlib import Path

import flatbuffers
import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers
from tensorflow.lite.python import schema_py_generated as schema

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from case import FIXTURES, fresh_folder, write_case  # noqa: E402, F401

OPTIMIZED, REFERENCE = "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF"
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
SECOND_VERSIONS = {"BROADCAST_TO", "Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"}
CASES = {}
rng = np.random.default_rng()


def case(record):
    """Registers a function that records the case of its name, from a seed of its own."""

    def seeded():
        rng.bit_generator.state = np.random.default_rng(zlib.crc32(record.__name__.encode())).bit_generator.state
        record(record.__name__)

    CASES[record.__name__] = seeded
    return record


def normal(*shape, scale=1.0):
    return (rng.standard_normal(shape) * scale).astype(np.float32)


def integers(low, high, *shape, dtype=np.int32):
    return rng.integers(low, high, shape).astype(dtype)


def filled(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


def options(kind, activation=None, **fields):
    fused = {} if activation is None else {"fusedActivationFunction": activation}
    return filled(f"{kind}Options", **fields, **fused)


def scaled(scale, zero=0, axis=0):
    scales = np.atleast_1d(scale).astype(np.float32)
    zeros = np.broadcast_to(zero, scales.shape).astype(np.int64)
    return filled("QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=axis)


def flexbuffer_of(settings):
    """Kernels read a list as a typed vector."""
    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in settings.items():
            builder.Key(key)
            (builder.TypedVectorFromElements if isinstance(value, list) else builder.Add)(value)
    return builder.Finish()


class Ref:
    """A tensor of a subgraph."""

    def __init__(self, index, dtype, quantization):
        self.index, self.dtype, self.quantization = index, dtype, quantization


class Graph:
    """A subgraph. One with no parent starts a model."""

    def __init__(self, parent=None):
        empty = {"operatorCodes": [], "subgraphs": [], "buffers": [filled("Buffer")]}
        self.model = parent.model if parent else filled("Model", version=3, **empty)
        self.index = len(self.model.subgraphs)
        self.table = filled("SubGraph", tensors=[], inputs=[], outputs=[], operators=[], name=f"graph{self.index}")
        self.model.subgraphs.append(self.table)

    def tensor(self, name, dtype, shape=(), quantization=None, data=None, **fields):
        tensors, buffers = self.table.tensors, self.model.buffers
        if data is not None:
            buffers.append(filled("Buffer", data=np.frombuffer(data, np.uint8)))
        fields.update(shape=list(shape), quantization=quantization, buffer=0 if data is None else len(buffers) - 1)
        tensors.append(filled("Tensor", name=name, type=getattr(schema.TensorType, dtype.upper()), **fields))
        return Ref(len(tensors) - 1, dtype, quantization)

    def input(self, name, shape, dtype="float32", quantization=None):
        signature = [-1 if size is None else size for size in shape] if None in shape else None
        ref = self.tensor(name, dtype, [size or 1 for size in shape], quantization, shapeSignature=signature)
        self.table.inputs.append(ref.index)
        return ref

    def constant(self, value, quantization=None):
        """Python's numbers are taken as 32 bits wide."""
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic) and array.dtype.kind in "if":
            array = array.astype(f"{array.dtype.kind}4")
        if array.dtype.kind != "U":
            return self.tensor("", array.dtype.name, array.shape, quantization, array.tobytes())
        texts = [text.encode() for text in array.flat]
        offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        return self.tensor("", "string", array.shape, data=np.int32([len(texts), *offsets]).tobytes() + b"".join(texts))

    def variable(self, *shape, dtype="float32", quantization=None):
        return self.tensor(f"state{len(self.table.tensors)}", dtype, shape, quantization, isVariable=True)

    def op(self, name, inputs, settings=None, to=None, quantization=None, shape=()):
        """`to` is the type of the result, or a list for several. By default it is like the first operand."""
        refs = [ref if ref is None or isinstance(ref, Ref) else self.constant(ref) for ref in inputs]
        if to is None:
            to, quantization = refs[0].dtype, quantization or refs[0].quantization
        types = to if isinstance(to, list) else [to]
        results = [self.tensor(f"{name}_{len(self.table.tensors)}", dtype, shape, quantization) for dtype in types]
        operator = filled("Operator", opcodeIndex=self._code(name), outputs=[ref.index for ref in results])
        operator.inputs = [ref.index if ref else -1 for ref in refs]
        kind = type(settings).__name__[:-1]
        if isinstance(settings, dict):
            operator.customOptions = list(flexbuffer_of(settings))
        elif isinstance(settings, bytes):
            operator.customOptions = list(settings)
        elif hasattr(schema.BuiltinOptions2, kind):
            operator.builtinOptions2Type, operator.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), settings
        elif settings:
            operator.builtinOptionsType, operator.builtinOptions = getattr(schema.BuiltinOptions, kind), settings
        self.table.operators.append(operator)
        return results if isinstance(to, list) else results[0]

    def output(self, *refs):
        self.table.outputs += [ref.index for ref in refs]

    def show(self, *args, **keywords):
        """Adds an operator whose results are outputs."""
        results = self.op(*args, **keywords)
        self.output(*(results if isinstance(results, list) else [results]))
        return results

    def _code(self, name):
        codes, code = self.model.operatorCodes, getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = None if hasattr(schema.BuiltinOperator, name) else name
        known = [(entry.builtinCode, entry.customCode) for entry in codes]
        if (code, custom) in known:
            return known.index((code, custom))
        codes.append(filled("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), customCode=custom))
        codes[-1].version = 2 if name in SECOND_VERSIONS else 1
        return len(codes) - 1

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def with_shapes(self):
        """The file, with the shapes that the interpreter works out, which the quantiser needs."""
        interpreter = interpreter_for(self.bytes())
        interpreter.allocate_tensors()
        for details in interpreter.get_tensor_details():
            if details["index"] < len(self.table.tensors):
                self.table.tensors[details["index"]].shape = list(details["shape"])
        return self.bytes()


def interpreter_for(content, kernels=OPTIMIZED):
    resolver = getattr(tf.lite.experimental.OpResolverType, kernels)
    return tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def interpret(content, feeds, signature, kernels):
    """The first call of a fresh interpreter."""
    interpreter = interpreter_for(content, kernels)
    if interpreter.get_signature_list():
        return interpreter.get_signature_runner(signature)(**feeds)
    inputs = {details["name"]: details["index"] for details in interpreter.get_input_details()}
    for name, array in feeds.items():
        interpreter.resize_tensor_input(inputs[name], np.shape(array))
    interpreter.allocate_tensors()
    for name, array in feeds.items():
        interpreter.set_tensor(inputs[name], array)
    interpreter.invoke()
    return {details["name"]: interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()}


def record(name, model, feeds, signature=None, kernels=OPTIMIZED, options=None, **details):
    content = model.bytes() if isinstance(model, Graph) else model
    sets = [(each, interpret(content, each, signature, kernels)) for each in feeds]
    folder = fresh_folder("tflite", name)
    (folder / "model.tflite").write_bytes(content)
    oracle = f"TFLite interpreter of tensorflow {tf.__version__}, {kernels}"
    options = {**({"signature": signature} if signature else {}), **(options or {})}
    write_case(folder, "model.tflite", sets, oracle, options, **details)
    return sets
