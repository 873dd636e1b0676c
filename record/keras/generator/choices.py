"""What the makers of steps draw their arguments from."""

import dataclasses
import re

import numpy as np
from recipe import Step

NUMBERS = [0, 1, 2, 3, -1, 100, 300, 2**31 + 5, 0.0, 1.0, 2.0, 128.0, -3.0, 0.5, 0.1, -1.5, True]
TYPES = ["float32", "float64", "int32", "int64", "uint8", "int8", "int16", "bool"]


@dataclasses.dataclass(frozen=True)
class Known:
    """A tensor that a step may read. In a string it is its name."""

    name: str
    data: np.ndarray

    def __repr__(self):
        return self.name


class Code(str):
    """Python that stands in an argument as it is."""

    def __repr__(self):
        return str(self)


class Chooser:
    """Draws for one step, whose first operand is `x`."""

    def __init__(self, rng, known, x, is_3, precision, form, trains):
        self.rng, self.known, self.x = rng, known, x
        self.is_3, self.precision, self.trains = is_3, precision, trains
        self.form = form
        self.dims, self.rank = x.data.shape, x.data.ndim

    def step(self, make):
        """`make` gives a step, a function's call, or a layer and its call. It may give nothing."""
        made = make(self)
        if made is None or isinstance(made, Step):
            return made
        layer, call = ("None", made) if isinstance(made, str) else made
        reads = tuple(dict.fromkeys(re.findall(r"\b[tx]\d[\d_]*\b", call)))
        return Step(call, reads, layer, self.rng.getrandbits(32)) if reads else None

    def pick(self, *items):
        return self.rng.choice(items)

    def word(self, words):
        return self.pick(*words.split())

    def chance(self, share):
        return self.rng.random() < share

    def count(self, low=1, high=3):
        return self.rng.randint(low, high)

    def counts(self, length, low=1, high=3):
        return tuple(self.count(low, high) for _ in range(length))

    def some(self, **options):
        """Some of these keywords, each with one of its values, as text that follows other arguments."""
        return "".join(f", {name}={self.pick(*values)!r}" for name, values in options.items() if self.chance(0.5))

    def axis(self, first=0, spare=0):
        rank = self.rank + spare
        return self.count(min(first, rank - 1), rank - 1) - self.pick(0, rank)

    def axes(self, first=0, count=None):
        pool = range(first, self.rank)
        chosen = self.rng.sample(pool, min(count or self.count(1, 2), len(pool)))
        return [axis - self.pick(0, self.rank) for axis in chosen]

    def order(self, first=0):
        return self.rng.sample(range(first, self.rank), self.rank - first)

    def tensor(self, fits):
        return self.pick(*[y for y in self.known if fits(y.data.shape)] or [self.x])

    def like(self):
        """A tensor with the shape of `x`, or now and then one that may broadcast against it."""
        return self.tensor(lambda dims: dims == self.dims if self.chance(0.9) else dims[0] == self.dims[0])

    def number(self):
        return self.pick(*NUMBERS)

    def array(self, *dims, dtypes=("float32", "float32", "float64", "int32", "uint8", "int64")):
        dtype = self.pick(*dtypes)
        values = np.reshape([self.count(0, 6) for _ in range(np.prod(dims, dtype=int))], dims)
        values = values / self.pick(1, 4) if "float" in dtype else values
        return Code(f"np.array({values.tolist()}, '{dtype}')")

    def operand(self):
        row = [self.pick(1, 2, 3.0, 0.5)] * self.dims[-1]
        return self.pick(self.like(), self.like(), self.number(), self.number(), self.array(self.dims[-1]), row)

    def fits(self, dtype):
        """Whether `x` casts to a type alike on every processor, as a float out of an integer's range does not."""
        if "float" not in self.x.data.dtype.name or "int" not in dtype:
            return True
        return np.iinfo(dtype).min <= float(self.x.data.min()) and float(self.x.data.max()) <= np.iinfo(dtype).max

    def is_small(self, *tensors):
        """Whether their integers stay within their types through a product, which Keras 3 takes in floats."""
        return all("int" not in y.data.dtype.name or np.abs(y.data.astype(float)).max() <= 8 for y in tensors)

    def methods(self, *others, integers=False):
        """Ways to resize. Where the result may be integers, only those whose last bits are TensorFlow's."""
        if not integers and "float" in self.x.data.dtype.name:
            return ["nearest", "bilinear", *others]
        return ["nearest"] if self.form == "export" else ["nearest", "bilinear"]

    def overflows(self, name):
        """Whether the integers of `x` may take a reduction past int32, where onnxruntime saturates and Keras wraps."""
        sizes = np.abs(self.x.data.astype(float))
        bits = {
            "sum": np.log2(sizes.sum() + 1),
            # It averages in float64.
            "mean": np.log2(sizes.sum() + 1) - 22,
            "prod": np.log2(np.maximum(sizes, 1)).sum(),
        }.get(name, 0)
        return "int" in self.x.data.dtype.name and bits >= 31

    def dtype(self):
        return self.pick(*filter(self.fits, [*TYPES, self.precision, self.x.data.dtype.name, self.x.data.dtype.name]))
