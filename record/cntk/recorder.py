"""Saves a CNTK model with what CNTK makes of seeded inputs, laid out as unspool has them: sequence, batch, sample."""

import cntk as C
import numpy as np
import scipy.sparse
from case import fresh_folder, write_case

ORACLE = "CNTK " + C.__version__
MODEL = "model.cntk"
CASES = {}

# The lengths of the rows in each set of data.
EVEN = [[4, 4, 4], [7]]
RAGGED = [[6, 4, 5], [4, 7]]

random = np.random.RandomState()


def case(lengths=False, **details):
    """Registers a function that builds a model. With `lengths` it is recorded on rows of unequal length too.

    `details` are those of `write_case`, and also:
    feeds, which gives for an input's name a function from a shape to values;
    free, the size of a free axis in each set;
    oracle, a function from the saved model to the one to evaluate;
    rewrite, a function from the saved bytes to those to keep.
    """

    def register(build):
        CASES[build.__name__] = (build, EVEN, details)
        if lengths:
            options = dict(details.get("options", {}), lengths="lengths")
            CASES[build.__name__ + "_lengths"] = (build, RAGGED, dict(details, options=options))
        return build

    return register


def values(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def weights(*shape):
    return C.parameter(init=values(*shape))


def randomized(model):
    """Layers start with biases of zero, which would hide mistakes."""
    for parameter in model.parameters:
        parameter.value = np.asarray(0.7 * values(*parameter.shape), parameter.dtype)
    return model


def outputs(**named):
    return C.combine([C.alias(value, name=name) for name, value in named.items()])


def time_major(rows):
    """Pads with zeros."""
    padded = np.zeros((max(map(len, rows)), len(rows)) + rows[0].shape[1:], rows[0].dtype)
    for index, row in enumerate(rows):
        padded[: len(row), index] = row
    return padded


def is_sequence(variable):
    return len(variable.dynamic_axes) == 2


def evaluate(model, lengths, feeds, free):
    fed, given = {}, {}
    for variable in model.arguments:
        make = feeds.get(variable.name, lambda shape: values(*shape))
        shape = tuple(free if size < 0 else size for size in variable.shape)
        if is_sequence(variable):
            # What lies past a row's end is noise, which must not reach a result.
            own = lengths if variable.dynamic_axes[1].name == "defaultDynamicAxis" else [3] * len(lengths)
            array = make((max(own), len(own)) + shape).astype(variable.dtype)
            fed[variable] = [np.ascontiguousarray(array[:length, row]) for row, length in enumerate(own)]
        else:
            array = fed[variable] = make((len(lengths),) + shape).astype(variable.dtype)
            if variable.is_sparse:
                fed[variable] = scipy.sparse.csr_matrix(array)
        given[variable.name] = array
    results = model.forward(fed, model.outputs)[1]
    made = {y.name: time_major(list(results[y])) if is_sequence(y) else results[y] for y in model.outputs}
    return given, made


def record(name):
    build, sizes, details = CASES[name]
    details = dict(details)
    feeds, free = details.pop("feeds", {}), details.pop("free", [0, 0])
    oracle, rewrite = details.pop("oracle", lambda model: model), details.pop("rewrite", bytes)
    random.seed(sum(name.encode()))
    folder = fresh_folder("cntk", name)
    # The case with lengths shares the file of the one without.
    model = MODEL if sizes is EVEN else f"../{build.__name__}/{MODEL}"
    path = folder / model
    if sizes is EVEN:
        build().save(str(path))
        path.write_bytes(rewrite(path.read_bytes()))
    sets = []
    for index, lengths in enumerate(sizes):
        given, made = evaluate(oracle(C.load_model(str(path))), lengths, feeds, free[index])
        if sizes is RAGGED:
            given["lengths"] = np.array(lengths, np.int32)
        sets.append((given, made))
    write_case(folder, model, sets, ORACLE, **details)
