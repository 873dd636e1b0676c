"""Grows a recipe from a seed. Each step is tried in Keras, and kept if it runs and rounding cannot sway its result."""

import dataclasses
import random
import re

import numpy as np
import tensorflow as tf
from calls import any_function
from choices import Chooser, Known
from layer_steps import any_layer, mask_maker, mask_reader
from recipe import Feed, Interpreter, Recipe, Step

FORMS = {"keras": 8, "h5": 5, "json": 5, "export": 2}
INPUT_TYPES = {"float32": 12, "int32": 3, "uint8": 3, "int64": 1, "int8": 1, "int16": 1, "bool": 1, "float64": 1}
RANKS = {2: 2, 3: 8, 4: 4, 5: 1}
ATTEMPTS_PER_STEP = 8
# These reach a round number only by rounding to it, or by an underflow that TensorFlow flushes to zero.
SATURATING = re.compile("softmax|sigmoid|softplus|tanh|erf|exp[(mo]|attention", re.IGNORECASE)

# For each precision: how far one step may stray, and how far an output may, relative to the tensor's size.
PRECISIONS = {"bfloat16": (4e-3, 1e-1), "float16": (5e-4, 2e-2), "float32": (5e-7, 1e-4)}


def weighted(rng, table):
    return rng.choices(list(table), list(table.values()))[0]


def tolerance_of(recipe):
    return next(bounds[1] for name, bounds in PRECISIONS.items() if name in f"{recipe} float32")


def is_float(array):
    return "float" in array.dtype.name


def size_of(array):
    return np.abs(array[np.isfinite(array)]).max(initial=0)


def agree(got, want, tolerance):
    if got.shape != want.shape or got.dtype != want.dtype:
        return False
    if not is_float(want):
        return np.array_equal(got, want)
    got, want = got.astype(float), want.astype(float)
    return np.allclose(got, want, tolerance, tolerance * max(size_of(want), 1), equal_nan=True)


def draw_data(rng, dims, dtype, is_small):
    numbers = np.random.default_rng(rng.getrandbits(32))
    if dtype == "bool":
        return numbers.random(dims) < 0.6
    if "float" in dtype:
        data = numbers.normal(size=dims) if rng.random() < 0.5 else numbers.integers(-12, 13, dims) / 4
    else:
        limits = np.iinfo(dtype)
        low, high = rng.choice([(0, 6), (0, 6), (-6, 6), (0, 255), (limits.min, limits.max)][: 3 if is_small else 5])
        data = numbers.integers(max(low, limits.min), min(high, limits.max), dims, dtype, endpoint=True)
    # Steps of zeros, for masks to find.
    kept = numbers.random(dims[:2]) < rng.choice([0.7, 1])
    return np.where(kept.reshape(kept.shape + (1,) * (len(dims) - 2)), data, 0).astype(dtype)


def draw_feeds(rng, count, is_masked, is_half):
    dims = [rng.randint(1, 3), *(rng.randint(1, 6) for _ in range((3 if is_masked else weighted(rng, RANKS)) - 1))]
    is_open = [rng.random() < 0.8, *(rng.random() < 0.25 for _ in dims[2:]), False]
    shape = [None if flag else size for flag, size in zip(is_open, dims, strict=True)]
    feeds = []
    for index in range(count):
        rank = len(dims) - (len(dims) > 2 and rng.random() < (0.5 if is_masked else 0.1))
        dtype = "int32" if is_masked and rank == 2 and rng.random() < 0.7 else weighted(rng, INPUT_TYPES)
        feeds.append(Feed(f"x{index}", tuple(shape[:rank]), draw_data(rng, dims[:rank], dtype, is_half or is_masked)))
    return feeds


def disturbed(tensor, sign, error):
    """Moves each number as another engine's rounding might. Equal numbers move alike, unless they have 16 bits."""
    values = tensor.numpy().astype(float)
    if sign == 0 and error:
        # A number that is nearly round may be round elsewhere, and two that are nearly equal may be equal.
        fractions, exponents = np.frexp(values)
        grid = 2 ** np.floor(np.log2(4 * error))
        values = np.ldexp(np.round(fractions / grid) * grid, exponents)
    keys = np.arange(values.size).reshape(values.shape) + 1 if tensor.dtype.size == 2 else values
    steps = np.where(np.sin(keys * 12345.678) < 0, -sign, sign) * (np.abs(values) + size_of(values) / 8)
    # A zero may have either sign, or be an underflow.
    zero = sign * (1e-30 if error else 0.0)
    moved = np.where(values == 0, zero, np.where(np.isfinite(values), values + 2 * error * steps, values))
    moved = tf.cast(moved, tensor.dtype)
    moved._keras_mask = getattr(tensor, "_keras_mask", None)
    return moved


class Growth:
    """The tensors so far: as symbols, as Keras computes them, and three times more with their roundings disturbed."""

    def __init__(self, k, feeds, precision):
        self.interpreter = Interpreter(k)
        self.tolerance = PRECISIONS[precision][1]
        self.symbols = {feed.name: self.interpreter.evaluate(feed.source, {}) for feed in feeds}
        self.values, *self.shadows = ({feed.name: tf.constant(feed.data) for feed in feeds} for _ in range(4))
        self.exact = set(self.values)
        self.steps = []

    def known(self):
        """The tensors that a step may read. Engines differ on what follows from NaN and from huge numbers."""
        found = (Known(name, value.numpy()) for name, value in self.values.items())
        return [x for x in found if not is_float(x.data) or np.all(np.abs(x.data.astype(float)) < 1e5)]

    def attempt(self, step):
        try:
            symbols, values, *shadows = (
                self.interpreter.apply(step, tensors) for tensors in (self.symbols, self.values, *self.shadows)
            )
            arrays = [value.numpy() for value in values]
            fits = all(
                tf.TensorShape(tuple(s.shape)).is_compatible_with(v.shape) for s, v in zip(symbols, values, strict=True)
            )
        except Exception:
            return False
        if not fits or any(not 0 < array.size < 5000 or not 0 < array.ndim < 6 for array in arrays):
            return False
        if not all(
            agree(s.numpy(), a, self.tolerance / 4) for all_ in shadows for s, a in zip(all_, arrays, strict=True)
        ):
            return False
        # Keras overflows within a 16-bit layer, where unspool has the range of float32.
        if any(array.itemsize == 2 and not np.isfinite(array.astype(float)).all() for array in arrays):
            return False
        names = [f"t{len(self.steps)}" + f"_{i}" * (i > 0) for i in range(len(values))]
        self.steps.append(dataclasses.replace(step, results=tuple(names)))
        for i, name in enumerate(names):
            self.symbols[name], self.values[name] = symbols[i], values[i]
            is_short = self.exact.issuperset(step.reads) and not np.any(arrays[i].astype(float) * 16 % 1)
            if (is_short and not SATURATING.search(step.layer + step.call)) or not is_float(arrays[i]):
                self.exact.add(name)
            error = PRECISIONS.get(arrays[i].dtype.name, PRECISIONS["float32"])[0] * (name not in self.exact)
            for sign, tensors, results in zip((1, -1, 0), self.shadows, shadows, strict=True):
                tensors[name] = disturbed(results[i], sign, error) if is_float(arrays[i]) else results[i]
        return True

    def leaves(self):
        read = {name for step in self.steps for name in step.reads}
        return [name for step in self.steps for name in step.results if name not in read]


def grow(k, seed):
    """Gives a recipe, and a feed that can stand for each of its tensors."""
    rng = random.Random(seed)
    form = weighted(rng, FORMS)
    is_stack, is_masked = rng.random() < 0.2, rng.random() < 0.4
    precision = weighted(rng, {"float32": 16, "float16": 2, "bfloat16": 1})
    feeds = draw_feeds(rng, 1 if is_stack else rng.randint(1, 3), is_masked, precision != "float32")
    growth = Growth(k, feeds, precision)
    style = {"is_3": hasattr(k, "ops"), "precision": precision, "form": form, "trains": rng.random() < 0.1}

    def add(make, name=None):
        for _ in range(ATTEMPTS_PER_STEP):
            known = growth.known()
            x = known[-1] if is_stack or rng.random() < 0.6 else rng.choice(known)
            step = Chooser(rng, known, next((y for y in known if y.name == name), x), **style).step(make)
            if step and (not is_stack or step.call == f"f({x.name})") and growth.attempt(step):
                return

    def again(choose):
        earlier = choose.pick(*growth.steps or [None])
        if not earlier or not earlier.is_plain or "int" in earlier.layer:
            return None
        if len(growth.values[earlier.reads[0]].shape) == choose.rank:
            return Step(f"f({choose.x})", (choose.x.name,), earlier.layer, earlier.seed)

    for feed in feeds if is_masked else []:
        add(mask_maker, feed.name)
    makers = {any_layer: 10, any_function: 0 if is_stack else 9, mask_reader: 8 * is_masked, again: 1}
    for _ in range(rng.randint(2, 8)):
        add(weighted(rng, makers))
    for name in growth.leaves():
        value = growth.values[name]
        # An average shows the mask that reached an output.
        if is_masked and len(value.shape) == 3 and not is_stack and name in {x.name for x in growth.known()}:
            growth.attempt(Step(f"f({name})", (name,), "L.GlobalAveragePooling1D()", rng.getrandbits(32)))
    for name in growth.leaves():
        # NumPy's files cannot hold bfloat16.
        if growth.values[name].dtype == tf.bfloat16:
            growth.attempt(Step(f"f({name})", (name,), "L.Activation('linear')", rng.getrandbits(32)))

    steps = tuple(growth.steps)
    probed = [step.reads[0] for step in steps if step.layer == "L.GlobalAveragePooling1D()" and not is_stack]
    outputs = [
        name
        for name in dict.fromkeys([*growth.leaves(), *probed])
        if name.startswith("t") and growth.values[name].dtype != tf.bfloat16
    ]
    start = rng.randrange(len(steps) + 1)
    nested = frozenset(steps[start : start + rng.randint(1, 3)] if rng.random() < 0.2 else [])
    recipe = Recipe(tuple(feeds), steps, (), form, nested, is_stack or rng.random() < 0.5)
    stand_ins = {name: Feed(name, tuple(growth.symbols[name].shape), x.numpy()) for name, x in growth.values.items()}
    return recipe.ending_at(outputs), stand_ins
