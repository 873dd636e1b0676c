"""Holds unspool to Keras on random models. README.md says how to run it."""

import argparse
import collections
import contextlib
import dataclasses
import gc
import importlib
import io
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
sys.path.append(str(Path(__file__).resolve().parents[2]))

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from case import write_case  # noqa: E402
from grow import grow, tolerance_of  # noqa: E402

FAULTS = ("wrong", "crash", "does not run")
UNTRACED = "where it is not traced"


class Dropped(Exception):
    """Keras gives no answer that unspool could be held to."""


@contextlib.contextmanager
def dropped_as(reason):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    except Exception as error:
        raise Dropped(reason) from error


def predict(model, recipe, traced):
    def call(*inputs):
        return tf.nest.flatten(model(inputs[0] if len(inputs) == 1 else list(inputs), training=False))

    specs = [tf.TensorSpec(feed.shape, feed.data.dtype) for feed in recipe.feeds]
    run = tf.function(call, input_signature=specs, autograph=False) if traced else call
    return [np.asarray(y) for y in run(*(tf.constant(feed.data) for feed in recipe.feeds))]


def output_names(k, model, form):
    if form == "export" and not hasattr(k, "ops"):
        return getattr(model, "output_names", None) or [model.layers[-1].name]
    return [f"output_{i}" for i in range(len(model.outputs))]


def served(path, inputs, outputs):
    """A SavedModel's signature, to be called as the model is."""
    loaded = tf.saved_model.load(str(path))

    def call(given, training):
        results = loaded.signatures["serving_default"](**dict(zip(inputs, tf.nest.flatten(given), strict=True)))
        return [results[name] for name in outputs]

    return call


def save(k, model, folder, form):
    """Gives the file's name, the options that load it, and a way for Keras to load it."""
    is_3 = hasattr(k, "ops")
    if form == "export":
        model.export(str(folder / "model")) if is_3 else tf.saved_model.save(model, str(folder / "model"))
        ports = [x.name for x in model.inputs], output_names(k, model, form)
        return "model", {"signature": "serving_default"}, lambda: served(folder / "model", *ports)
    if form != "json":
        model.save(folder / f"model.{form}")
        return f"model.{form}", {}, lambda: k.models.load_model(folder / f"model.{form}", compile=False)
    weights = folder / ("model.weights.h5" if is_3 else "weights.h5")
    (folder / "model.json").write_text(model.to_json())
    model.save_weights(weights)

    def load():
        loaded = k.models.model_from_json((folder / "model.json").read_text())
        loaded.load_weights(weights)
        return loaded

    return "model.json", {"weights": weights.name}, load


def answers(built, loaded, recipe):
    """Keras's results, by each way in which it can run the model. The first is what `predict` gives for the file."""
    ways = {
        "once it is loaded": (loaded, True),
        "before it is saved": (built, True),
        UNTRACED: (loaded or built, False),
    }
    # A SavedModel means what TensorFlow runs, whatever Keras meant.
    if recipe.form == "export":
        ways = {"as it is served": (loaded, False)}
    for way, (model, traced) in ways.items():
        results = None
        with contextlib.suppress(Exception):
            results = model and predict(model, recipe, traced)
        if results:
            yield way, results


class Judge:
    """Has Keras record each recipe, and one Node process check them all."""

    def __init__(self, k, folder):
        self.k, self.folder, self.node = k, folder, None

    def __call__(self, recipe):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        try:
            return self._judge(recipe)
        except Dropped as reason:
            return {"kind": "dropped", "message": str(reason)}

    def _judge(self, recipe):
        k = self.k
        k.backend.clear_session()
        with dropped_as("Keras cannot build it"):
            built = recipe.build(k)
        with dropped_as("Keras cannot save it"):
            file, options, load = save(k, built, self.folder, recipe.form)
        # A file that Keras cannot load still describes the model.
        loaded = None
        with contextlib.suppress(Exception):
            loaded = load()
        version = importlib.metadata.version(k.__name__)
        details = {
            "tolerances": [tolerance_of(recipe.ending_at([name])) for name in recipe.outputs],
            "version": version,
            "loads": loaded is not None,
        }

        def check(results):
            outputs = dict(zip(output_names(k, built, recipe.form), results, strict=True))
            sets = [({feed.name: feed.data for feed in recipe.feeds}, outputs)]
            write_case(self.folder, file, sets, f"{k.__name__} {version}", options, **details)
            return self._ask_node()

        given = answers(built, loaded, recipe)
        way, first = next(given, (UNTRACED, None))
        if way == UNTRACED:
            raise Dropped("Keras cannot run it")
        if any(y.dtype.name == "bfloat16" for y in first):
            raise Dropped("a result is bfloat16, which NumPy's files cannot hold")
        verdict = check(first)
        if verdict["kind"] != "wrong":
            return verdict
        for way, results in given:
            if len(results) == len(first) and check(results)["kind"] == "right":
                return {"kind": "disputed", "message": f"Keras gives our answer only {way}"}
        return check(first)

    def _ask_node(self):
        if not self.node or self.node.poll() is not None:
            loader = Path(__file__).resolve().parents[3] / "scripts/typescript.mjs"
            command = ["node", "--import", loader.as_uri(), Path(__file__).with_name("check.mjs")]
            self.node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(self.folder, file=self.node.stdin, flush=True)
        answer = self.node.stdout.readline()
        return json.loads(answer) if answer else {"kind": "crash", "message": f"Node ended with {self.node.wait()}"}


def smaller(recipe, stand_ins):
    """Recipes with less in them: one that ends early, one that is flat, and one that is fed a step's results."""
    for name in (name for step in recipe.steps for name in step.results):
        early = recipe.ending_at([name])
        is_less = len(early.steps) < len(recipe.steps) or len(recipe.outputs) > 1
        if is_less and stand_ins[name].data.dtype.name != "bfloat16":
            yield early
    if recipe.nested:
        yield dataclasses.replace(recipe, nested=frozenset())
    for step in reversed(recipe.steps):
        feeds = [stand_ins[name] for name in step.results]
        if not set(step.results) & set(recipe.outputs) and all(feed.data.dtype.name != "bfloat16" for feed in feeds):
            rest = tuple(other for other in recipe.steps if other != step)
            yield dataclasses.replace(recipe, feeds=(*recipe.feeds, *feeds), steps=rest).ending_at(recipe.outputs)


def reduced(judge, recipe, stand_ins, kind):
    while less := next((each for each in smaller(recipe, stand_ins) if judge(each)["kind"] == kind), None):
        recipe = less
    return recipe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keras", choices=["keras", "tf_keras"])
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many models to check")
    parser.add_argument("--seeds", type=int, nargs="+", help="check these and no others")
    parser.add_argument("--keep", type=Path, help="a folder for the reduced faults")
    parser.add_argument("--refusals", action="store_true", help="reduce the first refusal of each reason too")
    flags = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    # Grappler's rewrites take most of the time.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    k = importlib.import_module(flags.keras)
    # Clearing a session collects garbage, which need not walk the libraries.
    gc.freeze()
    kinds, reasons = collections.Counter(), collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        judge = Judge(k, Path(scratch) / "case")
        for seed in flags.seeds or range(flags.start, sys.maxsize):
            recipe, stand_ins = grow(k, seed)
            verdict = judge(recipe)
            kind = verdict["kind"]
            kinds[kind] += 1
            seeds = reasons[kind, re.sub(r"\b\d+\b", "N", verdict.get("message", "")) * (kind not in FAULTS)]
            seeds.append(seed)
            if kind in (*FAULTS, "disputed") or (kind == "refused" and flags.refusals and len(seeds) == 1):
                recipe = reduced(judge, recipe, stand_ins, kind)
                print(f"seed {seed}, {kind}: {judge(recipe).get('message')}\n{recipe}\n", flush=True)
                if flags.keep:
                    shutil.copytree(judge.folder, flags.keep / str(seed), dirs_exist_ok=True)
            if not flags.seeds and kinds.total() - kinds["dropped"] == flags.count:
                break
    for (kind, reason), seeds in sorted(reasons.items()):
        print(f"{len(seeds):5} {kind}{f': {reason}' * bool(reason)} {seeds[:3] if kind != 'right' else ''}")
    print(f"The last seed was {seed}.")
    return int(any(kinds[kind] for kind in FAULTS))


sys.exit(main())
