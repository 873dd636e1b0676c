"""One LSTM and one GRU, which every framework's recorder builds in its own way. Importable from Python 3.6.

Each recorder writes the cases test/fixtures/same-cell/FRAMEWORK-lstm and FRAMEWORK-gru with `write` below:
one input of [steps, batch, INPUTS] or [batch, steps, INPUTS], states that start at zero, and one output that holds
the hidden state of every step. The outputs are the framework's own. `write` refuses any that differ from the formulas.

    LSTM  i, f, o = sigmoid(x W + h R + b), c~ = tanh(x W + h R + b), each with its own W, R and b
          c' = f c + i c~,  h' = o tanh(c')
    GRU   z, r = sigmoid(x W + h R + b),  n = tanh(x W + b + r (h R + inner_bias))
          h' = (1 - z) n + z h

The GRU resets after the product, as cuDNN does: MXNet's fused operator has no other form. Where a library's own
layer resets first (CNTK's, TensorFlow's GRUCell), the recorder writes the step out inside that library's loop.
"""

import numpy as np
from case import fresh_folder, write_case

INPUTS, HIDDEN = 3, 4
GATES = {"lstm": "ifco", "gru": "zrn"}
SIZES = [(5, 2), (3, 1)]  # Steps and batch of each set of data.


def _random(seed, *shape):
    return np.random.RandomState(seed).uniform(-0.8, 0.8, shape).astype(np.float32)


def weights(kind, order):
    """W [INPUTS, gates * HIDDEN], R [HIDDEN, gates * HIDDEN] and b, with the gates in `order`, such as "icfo"."""
    seeds = [10 * GATES[kind].index(gate) + 100 * len(GATES[kind]) for gate in order]
    shapes = [(INPUTS, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN,)]
    return [np.concatenate([_random(seed + i, *shape) for seed in seeds], -1) for i, shape in enumerate(shapes)]


def inner_bias():
    """What the GRU adds to the candidate's h R before the reset gate multiplies it: [HIDDEN]."""
    return _random(7, HIDDEN)


def inputs(batch_first=False):
    """One array for each of SIZES."""
    arrays = [2 * _random(steps, steps, batch, INPUTS) for steps, batch in SIZES]
    return [np.ascontiguousarray(x.swapaxes(0, 1)) if batch_first else x for x in arrays]


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def formulas(kind, xs):
    """The hidden states for `xs`, steps first."""
    W, R, b = weights(kind, GATES[kind])
    h = c = np.zeros((xs.shape[1], HIDDEN))
    states = []
    for x in xs:
        if kind == "lstm":
            i, f, candidate, o = np.split(x @ W + h @ R + b, 4, -1)
            c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(candidate)
            h = _sigmoid(o) * np.tanh(c)
        else:
            (xz, xr, xn), (hz, hr, hn) = np.split(x @ W + b, 3, -1), np.split(h @ R, 3, -1)
            z, r = _sigmoid(xz + hz), _sigmoid(xr + hr)
            h = (1 - z) * np.tanh(xn + r * (hn + inner_bias())) + z * h
        states.append(h)
    return np.stack(states)


def folder_for(framework, kind):
    """An empty folder, to save the model in."""
    return fresh_folder("same-cell", framework + "-" + kind)


def write(folder, kind, model, oracle, names, outputs, batch_first=False, options=None):
    """`model` is the file's name, `names` those of the input and the output, `outputs` the results for `inputs`."""
    for x, y in zip(inputs(), outputs):  # noqa: B905
        np.testing.assert_allclose(y.swapaxes(0, 1) if batch_first else y, formulas(kind, x), atol=1e-5)
    sets = [({names[0]: x}, {names[1]: y}) for x, y in zip(inputs(batch_first), outputs)]  # noqa: B905
    write_case(folder, model, sets, oracle, options, batchFirst=batch_first)
