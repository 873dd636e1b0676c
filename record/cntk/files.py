"""What a file may hold besides a prediction, and the forms that it may take."""

import re
import struct

import cntk as C
import numpy as np
from case import fresh_folder
from recorder import case, outputs, randomized, values

L = C.layers


def classifier():
    hidden = L.Dense(4, activation=C.tanh, name="hidden")(C.input_variable(3, name="x"))
    return randomized(L.Dense(2, name="scores")(hidden))


def scores(model):
    return C.combine([model.find_by_name("scores")])


@case(oracle=scores)
def checkpoint():
    z, labels = classifier(), C.input_variable(2, name="labels")
    loss, error = C.cross_entropy_with_softmax(z, labels, name="loss"), C.classification_error(z, labels, name="error")
    return C.combine([z, loss, error])


@case(oracle=scores)
def loss_alone():
    return 0.5 * C.squared_error(C.input_variable(2, name="labels"), classifier())


def statistics():
    return [values(2), values(2), values(2), values(2) + 1.1]


def normalized(x, kernel, scale, bias, mean, variance):
    y = C.times(C.cast(x, kernel.dtype), C.parameter(init=kernel, dtype=kernel.dtype))
    given = C.parameter(init=scale), C.parameter(init=bias), C.constant(mean), C.constant(variance)
    y = C.batch_normalization(y, *given, spatial=True, running_count=C.constant(9), name="normalized")
    return outputs(y=C.cast(y, np.float32))


def in_float32(model):
    """CNTK computes in float16 only on a GPU."""
    kernel = next(p for p in model.parameters if p.shape == (3, 2)).value.astype(np.float32)
    given = model.find_by_name("normalized").root_function.inputs[1:5]
    arrays = [(v.as_parameter() if v.is_parameter else v.as_constant()).value for v in given]
    return normalized(C.input_variable(3, name="x"), kernel, *arrays)


@case(oracle=in_float32, rtol=5e-3, atol=5e-3)
def halves():
    return normalized(C.input_variable(3, name="x"), values(3, 2).astype(np.float16), *statistics())


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(data, at):
    rest, end = (0, at + 1) if data[at] < 128 else read_varint(data, at + 1)
    return data[at] & 127 | rest << 7, end


# For each message on the way to a tensor's values, the fields that lead on.
NESTING = {
    "Dictionary": {2: "Entry"},
    "Entry": {2: "Value"},
    "Value": {11: "Vector", 12: "Dictionary", 13: "Tensor"},
    "Vector": {1: "Value"},
    "Tensor": {},
}


def without_values(data, message, tensors):
    kept, at = b"", 0
    while at < len(data):
        start = at
        tag, at = read_varint(data, at)
        if tag & 7 != 2:
            at = read_varint(data, at)[1] if tag & 7 == 0 else at + (8 if tag & 7 == 1 else 4)
            kept += data[start:at]
            continue
        length, at = read_varint(data, at)
        body, at = data[at : at + length], at + length
        if message == "Tensor" and tag >> 3 == 4:
            tensors.append(body[read_varint(body, 1)[1] :])
            continue
        if tag >> 3 in NESTING[message]:
            body = without_values(body, NESTING[message][tag >> 3], tensors)
        kept += varint(tag) + varint(len(body)) + body
    return kept


def to_large_form(data):
    """CNTK writes this form only past 2 GiB, but reads it at any size, and so checks this rewrite."""
    tensors = []
    message = without_values(data, "Dictionary", tensors)
    return struct.pack("<II", 0x636E746B, len(message)) + message + b"".join(tensors)


@case(rewrite=to_large_form)
def large_form():
    return classifier()


# Sin, Cos, Tan, Sinh and Cosh, and the primitives that stand in their places.
RETIRED = {54: ("sigmoid", 1), 55: ("passed", 56), 95: ("sum_all", 18), 77: ("log_softmax", 51), 78: ("sign", 94)}


def with_retired_primitives(data):
    """Python's API makes none of these, but files hold them, and CNTK runs them."""

    def renumbered(match):
        code = match.group(2)[0]
        return match.group(1) + bytes([RETIRED[code][1] if code in RETIRED else code])

    return re.sub(rb"(\n\x02op\x12.{3,5}\x28)(.)", renumbered, data, flags=re.DOTALL)


@case(rewrite=with_retired_primitives)
def retired_primitives():
    x = C.input_variable((2, 3), name="x")
    functions = [C.sin, C.cos, C.tan, C.sinh, C.cosh]
    return C.combine([functions[i](x, name=name) for i, (name, _) in enumerate(RETIRED.values())])


class Opaque(C.ops.functions.UserFunction):
    def infer_outputs(self):
        return [C.output_variable(self.inputs[0].shape, self.inputs[0].dtype, self.inputs[0].dynamic_axes)]


def record_refused():
    folder, x = fresh_folder("refused", "cntk"), C.input_variable(2, name="x")
    custom = C.user_function(Opaque([C.tanh(x, name="before")], name="custom"))
    outputs(y=C.exp(custom) + C.random.normal_like(x, seed=1, name="noise")).save(str(folder / "operators.cntk"))
    C.debugging.save_as_legacy_model(C.tanh(x), str(folder / "version1.dnn"))
