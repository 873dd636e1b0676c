"""A model as lines of Python, which can be built, printed and cut down."""

import dataclasses

import numpy as np
import tensorflow as tf

FIRST_NAMES = {"np": np, "tf": tf, "inf": np.inf}


@dataclasses.dataclass(frozen=True)
class Feed:
    name: str
    shape: tuple
    """As the model declares it, with None for an open size."""
    data: np.ndarray

    @property
    def source(self):
        return f"k.Input({self.shape[1:]}, {self.shape[0]}, dtype='{self.data.dtype.name}', name='{self.name}')"


@dataclasses.dataclass(frozen=True)
class Step:
    call: str
    """An expression, in which `f` is the layer."""
    reads: tuple
    layer: str = "None"
    seed: int = 0
    """Of the layer's weights. Steps with one seed share one layer."""
    results: tuple = ()

    @property
    def is_plain(self):
        return len(self.results) == 1 and self.call == f"f({self.reads[0]})"


def randomise(layer, seed):
    rng = np.random.default_rng(seed)
    for weight in getattr(layer, "weights", []):
        # A spectrogram's kernels are its window.
        if "float" not in str(weight.dtype) or ("_kernel" in weight.name and not weight.trainable):
            continue
        low, high = (0.5, 1.5) if "variance" in weight.name else (-0.8, 0.8)
        weight.assign(tf.cast(rng.uniform(low, high, weight.shape), tf.as_dtype(weight.dtype)))
    if hasattr(layer, "adapt_mean"):
        layer.finalize_state()


class Interpreter:
    """Evaluates steps, and keeps their layers."""

    def __init__(self, k):
        self.names = {**FIRST_NAMES, "k": k, "L": k.layers, "o": getattr(k, "ops", None)}
        self.layers = {}

    def evaluate(self, source, tensors):
        return eval(source, self.names, tensors)

    def apply(self, step, tensors):
        is_new = step.seed not in self.layers
        if is_new:
            self.layers[step.seed] = self.evaluate(step.layer, {})
        layer = self.layers[step.seed]
        results = self.evaluate(step.call, {**tensors, "f": layer})
        if is_new:
            randomise(layer, step.seed)
        if getattr(layer, "stateful", False):
            layer.reset_states()
        return tf.nest.flatten(results)

    def run(self, steps, tensors):
        tensors = dict(tensors)
        for step in steps:
            tensors.update(zip(step.results, self.apply(step, tensors), strict=True))
        return tensors


def is_stack(steps):
    return all(step.is_plain for step in steps) and all(
        after.reads == before.results for before, after in zip(steps, steps[1:], strict=False)
    )


@dataclasses.dataclass(frozen=True)
class Recipe:
    feeds: tuple
    steps: tuple
    outputs: tuple
    form: str
    nested: frozenset = frozenset()
    """The steps that make a model within the model. They follow one another."""
    sequential: bool = False
    """Whether a stack of layers becomes a Sequential."""

    def ending_at(self, outputs):
        """Without what these outputs do not need."""
        needed, steps = set(outputs), []
        for step in reversed(self.steps):
            if needed.intersection(step.results):
                needed.update(step.reads)
                steps.insert(0, step)
        feeds = tuple(feed for feed in self.feeds if feed.name in needed)
        return dataclasses.replace(self, feeds=feeds, steps=tuple(steps), outputs=tuple(outputs))

    def build(self, k):
        interpreter = Interpreter(k)
        tensors = {feed.name: interpreter.evaluate(feed.source, {}) for feed in self.feeds}
        inputs = list(tensors.values())
        inner = [step for step in self.steps if step in self.nested]
        for step in self.steps:
            if step not in inner:
                tensors = interpreter.run([step], tensors)
            elif step == inner[0]:
                tensors.update(self._nest(k, interpreter, inner, tensors))
        if self._is_sequential(self.steps, self.outputs) and not inner:
            first = interpreter.evaluate(self.feeds[0].source, {})
            return k.Sequential([first, *(interpreter.layers[step.seed] for step in self.steps)])
        return k.Model(inputs, [tensors[name] for name in self.outputs])

    def _is_sequential(self, steps, outputs):
        is_unshared = len({step.seed for step in steps}) == len(steps)
        return self.sequential and is_stack(steps) and is_unshared and tuple(outputs) == steps[-1].results

    def _nest(self, k, interpreter, steps, tensors):
        made = [name for step in steps for name in step.results]
        read = list(dict.fromkeys(name for step in steps for name in step.reads if name not in made))
        later = {*self.outputs, *(name for step in self.steps if step not in steps for name in step.reads)}
        given = [name for name in made if name in later]
        inputs = {name: k.Input(tensors[name].shape[1:], dtype=tensors[name].dtype) for name in read}
        inside = interpreter.run(steps, inputs)
        # A Sequential with no Input makes floats of integers, which a later cast to integers may not fit.
        names_integers = any("int" in step.layer + step.call for step in self.steps)
        may_not_fit = names_integers and "float" not in str(tensors[read[0]].dtype)
        if self._is_sequential(steps, given) and not may_not_fit:
            return {given[0]: k.Sequential([interpreter.layers[step.seed] for step in steps])(tensors[read[0]])}
        model = k.Model(list(inputs.values()), [inside[name] for name in given])
        return dict(zip(given, tf.nest.flatten(model([tensors[name] for name in read])), strict=True))

    def __str__(self):
        lines = [f"{feed.name} = {feed.source}  # {feed.data.shape}" for feed in self.feeds]
        for step in self.steps:
            call = step.call.replace("f(", f"{step.layer}(", 1) if step.call.startswith("f(") else step.call
            is_shared = sum(other.seed == step.seed for other in self.steps) > 1
            notes = "  # nested" * (step in self.nested) + "  # shared" * is_shared
            lines.append(f"{', '.join(step.results)} = {call}{notes}")
        return "\n".join(
            [*lines, f"# {self.form}{', stacks as Sequential' * self.sequential}: {', '.join(self.outputs)}"]
        )
