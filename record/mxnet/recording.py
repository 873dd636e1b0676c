"""Saves a symbol with seeded weights, and records what MXNet computes from the saved files."""

import json
import re
import zlib

import mxnet as mx
import numpy as np
from case import fresh_folder, write_case

CASES = {}
ORACLE = f"MXNet {mx.__version__}"
SIZES = [{"N": 2, "T": 4, "H": 7, "W": 6}, {"N": 3, "T": 3, "H": 6, "W": 9}]


def case(function):
    CASES[function.__name__] = function
    return function


class Recording:
    def __init__(self, name, folder=None):
        self.folder = folder or fresh_folder("mxnet", name)
        self.rng = np.random.RandomState(zlib.crc32(name.encode()))
        self.inputs = {}
        self.shapes = {}
        self.weights = {}

    def uniform(self, shape, low=-1.0, high=1.0):
        """Multiples of 1/256, which compress well."""
        return (np.round(self.rng.uniform(low, high, shape) * 256) / 256).astype(np.float32)

    def input(self, name, shape, low=-1.0, high=1.0, make=None, dtype=None, implied=False):
        """`shape` is like "N,3". Unless it is `implied` by the weights, the importer is given it."""
        shape = [int(size) if size.isdigit() else size for size in shape.split(",") if size]
        self.inputs[name] = shape, make or (lambda dims, _: self.uniform(dims, low, high)), dtype or "float32"
        if not implied:
            self.shapes[name] = shape
        return mx.sym.var(name, dtype=dtype)

    def integers(self, name, shape, low, high, **options):
        """From `low` to `high`, both included. `high` may name a size."""
        return self.input(
            name, shape, make=lambda dims, sizes: self.rng.randint(low, sizes.get(high, high) + 1, dims), **options
        )

    def distinct(self, name, shape):
        """With no ties, whose order MXNet does not fix."""
        return self.input(name, shape, make=lambda dims, _: self.rng.permutation(np.prod(dims)).reshape(dims) / 4 - 3)

    def weight(self, name, shape, low=-1.0, high=1.0):
        self.weights[name] = self.uniform(shape, low, high)
        return mx.sym.var(name)

    def feeds(self, sizes):
        return {
            name: np.asarray(make([sizes.get(size, size) for size in shape], sizes), dtype)
            for name, (shape, make, dtype) in self.inputs.items()
        }

    def parameters(self, symbol, feeds):
        """Fills in every weight that the case has not chosen."""
        known = {name: array.shape for name, array in {**feeds, **self.weights}.items()}
        names = [("arg:", symbol.list_arguments()), ("aux:", symbol.list_auxiliary_states())]
        if any(name not in known for name in symbol.list_inputs()):
            arguments, _, statistics = symbol.infer_shape(**known)
            for name, shape in zip(names[0][1] + names[1][1], arguments + statistics, strict=True):
                if name not in known and not name.endswith("label"):
                    self.weights[name] = self.uniform(shape, 0.25 if name.endswith("_var") else -1)
        return {kind + name: self.weights[name] for kind, group in names for name in group if name in self.weights}

    def save(self, outputs, sizes=SIZES, edit=None, write_params=None, run=None, **details):
        """`edit` changes the JSON, `write_params` stands in for MXNet's writer, and `run` for its executor."""
        symbol = mx.sym.Group(outputs)
        feeds = [self.feeds(each) for each in sizes]
        params = {name: as_array(array) for name, array in self.parameters(symbol, feeds[0]).items()}
        graph = json.loads(symbol.tojson(remove_amp_cast=False))
        if edit:
            edit(graph)
        (self.folder / "model-symbol.json").write_text(json.dumps(graph, separators=(",", ":")))
        if params:
            (write_params or mx.nd.save)(str(self.folder / "model-0000.params"), params)
        self.record(feeds, run, **details)

    def record(self, feeds, run=None, **details):
        symbol, params = self.load()
        sets = [(fed, (run or execute)(symbol, params, fed)) for fed in feeds]
        write_case(self.folder, "model-symbol.json", sets, ORACLE, {"shapes": self.shapes}, **details)

    def load(self):
        path = self.folder / "model-0000.params"
        saved = mx.nd.load(str(path)) if path.exists() else {}
        params = {re.sub("^(arg|aux):", "", name): array for name, array in saved.items()}
        return mx.sym.load(str(self.folder / "model-symbol.json")), params


def as_array(array):
    return array if isinstance(array, mx.nd.NDArray) else mx.nd.array(array, dtype=array.dtype)


def execute(symbol, params, feeds):
    arrays = {**params, **{name: as_array(array) for name, array in feeds.items()}}
    if any(name not in arrays for name in symbol.list_arguments()):
        shapes = symbol.infer_shape(**{name: array.shape for name, array in feeds.items()})[0]
        arrays = {**dict(zip(symbol.list_arguments(), map(mx.nd.zeros, shapes), strict=True)), **arrays}
    arguments, statistics = (
        [arrays[name] for name in names] for names in (symbol.list_arguments(), symbol.list_auxiliary_states())
    )
    results = symbol.bind(mx.cpu(), arguments, aux_states=statistics, grad_req="null").forward(is_train=False)
    names = symbol.list_outputs()
    assert len(set(names)) == len(names), names
    return {name: result.asnumpy() for name, result in zip(names, results, strict=True)}
