"""Records test/fixtures/keras with whichever Keras is named: python record/keras/record.py keras|tf_keras [CASE...]

Cases that show how versions differ are recorded again under each version in requirements.txt, and named after it.
"""

import importlib.metadata
import sys
import tempfile
import zipfile
from pathlib import Path

import edges
import functions
import lambdas
import models
import numpy as np
import texts
import variants

sys.path.append(str(Path(__file__).resolve().parent.parent))
from case import fresh_folder, storable, write_case

k = importlib.import_module(sys.argv[1])
VERSION = importlib.metadata.version(sys.argv[1])
PREFIX = "k" + ".".join(VERSION.split(".")[:2])
FUSED = {"has": ["RNN", "GRU", "LSTM"], "lacks": ["Scan", "Loop"]}

# Rows with gaps at the start, in the middle and at the end, and one with none.
GAPS = np.array([[0, 0, 1, 1, 1, 1], [1, 0, 1, 0, 0, 1], [1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1]])
PREFIXES = np.array([[1, 1, 1, 1, 1, 1], [1, 0, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], [0, 0, 0, 0, 0, 0]])


def randomise(model, rng):
    for weight in model.weights:
        if weight.name == "g_idx":
            continue
        if "float" not in str(getattr(weight, "dtype", "")) or "_kernel" in weight.name and not weight.trainable:
            continue
        positive = "variance" in weight.name
        values = rng.uniform(0.5 if positive else -0.8, 1.5 if positive else 0.8, weight.shape)
        weight.assign(values.astype(np.array(weight).dtype))
    for layer in model.layers:
        if isinstance(layer, k.layers.Normalization):
            layer.finalize_state()


def draw(rng, shape, dtype):
    if dtype == "string":
        return texts.draw(rng, shape)
    if dtype in ("int32", "int64"):
        return rng.integers(1, 9, shape, dtype)
    if "int" in dtype:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return rng.normal(size=shape) > 0 if dtype == "bool" else rng.normal(size=shape).astype(dtype)


def feeds_for(inputs, rng, batch, length, kept=None):
    feeds = {}
    for x in inputs:
        name, (rows, *rest) = x.name.split(":")[0], tuple(x.shape)
        shape = [rows or batch, *(size or length for size in rest)]
        feeds[name] = draw(rng, shape, functions.tf.as_dtype(x.dtype).name)
        if kept is not None and name == "ids":
            feeds[name] *= kept[: shape[0], : shape[1]].astype("int32")
        if kept is not None and name == "padded":
            feeds[name] *= kept[::-1][: shape[0], : shape[1], None].astype("f")
    return feeds


def output_names(model):
    """Keras 3 repeats the name of a layer that gives several outputs, and Keras 2 numbers them."""
    names = []
    for stem in getattr(model, "output_names", None) or [model.layers[-1].name]:
        names.append(next(name for name in [stem, *(f"{stem}_{i}" for i in range(1, 9))] if name not in names))
    return names


def run(model, feeds, traced=False):
    for layer in model.layers:
        if getattr(layer, "stateful", False):
            layer.reset_states()
    values = list(map(functions.tf.constant, feeds.values()))
    # A preprocessing layer converts its input only where it is traced, as it is by `predict`.
    call = functions.tf.function(model) if traced else model
    given = feeds if isinstance(getattr(model, "input", None), dict) else values
    results = functions.tf.nest.flatten(call(values[0] if isinstance(model, k.Sequential) else given, training=False))
    return feeds, dict(zip(output_names(model), map(storable, results), strict=True))


def save(model, folder, form):
    """Gives the file's name, and the options that load it."""
    if form == "json":
        (folder / "model.json").write_text(model.to_json())
        model.save_weights(folder / ("model.weights.h5" if models.is_3(k) else "weights.h5"))
        return "model.json"
    if form in ("unzipped", "sharded"):
        model.save(folder / "model", zipped=False)
        if form == "sharded":
            (folder / "model" / "model.weights.h5").unlink()
            model.save_weights(folder / "model" / "model.weights.json", max_shard_size=120 / 2**30)
        return "model"
    if form != "packed":
        model.save(folder / f"model.{form}")
        return f"model.{form}"
    # Keras stores its entries. Deflated, they take a twentieth of the room.
    with tempfile.TemporaryDirectory() as scratch:
        model.save(f"{scratch}/model.keras")
        with (
            zipfile.ZipFile(f"{scratch}/model.keras") as stored,
            zipfile.ZipFile(folder / "model.keras", "w") as packed,
        ):
            for name in stored.namelist():
                packed.writestr(zipfile.ZipInfo(name), stored.read(name), zipfile.ZIP_DEFLATED)
    return "model.keras"


def record(name, build, form="packed", kept=None, family="keras", traced=False, **details):
    if sys.argv[2:] and name not in sys.argv[2:]:
        return
    k.backend.clear_session()
    rng = np.random.default_rng(0)
    built = build(k)
    model = built if isinstance(built, k.Model) else k.Model(*built)
    if build.__module__ != "texts":
        randomise(model, rng)
    sizes = [(4, 6), (2, 5)] if kept is not None else [(2, 5), (1, 6)]
    sets = [run(model, feeds_for(model.inputs, rng, *size, kept), traced) for size in sizes]
    folder = fresh_folder(family, f"{PREFIX}_{name}")
    details = {"rtol": 1e-4, "atol": 1e-5, **details}
    write_case(folder, save(model, folder, form), sets, f"{sys.argv[1]} {VERSION}", **details)
    print("recorded", folder.name, flush=True)


def record_cudnn():
    """cuDNN's layers run only on a GPU, so Keras computes with the plain ones, into which it converts their weights."""
    if sys.argv[2:] and "cudnn" not in sys.argv[2:]:
        return
    from tf_keras.src.layers.rnn import cudnn_gru, cudnn_lstm

    def build(lstm, gru):
        x = k.Input((None, 2), name="x")
        return k.Model(x, k.layers.Bidirectional(gru(4), name="y")(lstm(3, return_sequences=True, name="lstm")(x)))

    rng, folder = np.random.default_rng(0), fresh_folder("keras", f"{PREFIX}_cudnn")
    saved, plain = build(cudnn_lstm.CuDNNLSTM, cudnn_gru.CuDNNGRU), build(k.layers.LSTM, k.layers.GRU)
    randomise(saved, rng)
    saved.save(folder / "model.h5")
    plain.load_weights(folder / "model.h5")
    sets = [run(plain, feeds_for(plain.inputs, rng, *size)) for size in [(2, 5), (1, 3)]]
    write_case(folder, "model.h5", sets, f"tf_keras {VERSION}", rtol=1e-4, atol=1e-5)


def record_noise():
    """Keras's own draws, from which a test takes each layer's distribution."""
    if sys.argv[2:] and "noise" not in sys.argv[2:]:
        return
    k.utils.set_random_seed(0)
    model, folder = k.Model(*edges.noise(k)), fresh_folder("keras-files", f"{PREFIX}_noise")
    sets = [run(model, {"x": np.ones((48, 4, 4, 4), "f")})]
    write_case(folder, save(model, folder, "packed"), sets, f"{sys.argv[1]} {VERSION}")


def custom(k):
    @k.saving.register_keras_serializable("Demo")
    class Gate(k.layers.Layer):
        def __init__(self, floor, **settings):
            super().__init__(**settings)
            self.floor, self.inner = floor, k.layers.Dense(3, "sigmoid")

        def build(self, shape):
            self.scale = self.add_weight(name="scale", shape=(3,))
            self.inner.build(shape)

        def call(self, x):
            return functions.tf.maximum(self.inner(x) * x * self.scale, self.floor)

        def get_config(self):
            return {**super().get_config(), "floor": self.floor}

    x = k.Input((3,), name="x")
    y = k.Sequential([k.layers.Dense(3), Gate(-0.1, name="gate")], name="tower")(k.layers.Dense(3, name="stem")(x))
    return [x], [k.layers.Dense(2, name="head")(k.layers.Lambda(lambda t: t * 2, name="double")(y))]


def main():
    for build in (models.core, models.convolutions, models.spatial, models.normalizations, models.preprocessing):
        record(build.__name__, build)
    record("lookups", models.lookups)
    record("vectorized", texts.vectorized)
    record("hashed", texts.hashed, beyondOnnx=True)
    record("attention", models.attention)
    record("recurrent", models.recurrent, expect=FUSED)
    record("scanned", models.scanned)
    record("stateful", models.stateful, "keras")
    record("shared_state", edges.shared_state)
    record("masks", models.masks, kept=GAPS)
    record("masked_recurrences", models.masked_recurrences, kept=GAPS)
    record("nesting", models.nesting)
    record("nesting_h5", lambda k: models.nesting(k, models.is_3(k)), "h5")
    record("apart", lambda k: models.nesting(k, False), "json", family="keras-files")
    record("custom", custom, "keras" if models.is_3(k) else "h5", family="keras-files")
    for build in (edges.integer_layers, edges.half_rounding, edges.defaults):
        record(build.__name__, build, traced=True)
    record("promotions", edges.promotions if models.is_3(k) else edges.tf_promotions)
    record("handed_masks", edges.handed_masks, kept=GAPS)
    record("converted_masks", edges.converted_masks, kept=GAPS, traced=True)
    record("distributed_mask", edges.distributed_mask)
    record("attention_masks", edges.attention_masks)
    record("surprises", edges.surprises, kept=GAPS)
    record("lambdas", lambdas.formulas)
    record("lambda_masks", lambdas.masks, kept=GAPS)
    if not models.is_3(k):
        record("lambda_images", lambdas.images)
    record("weighted_activations", variants.weighted_activations, "packed" if models.is_3(k) else "h5")
    record("training", edges.training, kept=GAPS)
    if models.is_3(k):
        record("stack_apart", edges.masked_stack, "json", GAPS, "keras-files")
        record("sequential_apart", lambda k: edges.masked_stack(k, True), "json", GAPS, "keras-files")
        record("attention_apart", edges.attended_masks, "json", GAPS, "keras-files")
        record("cut", edges.cut, kept=GAPS, family="keras-files")
        record("bare_layers", edges.bare_layers, "h5")
        record("lora", variants.lora)
        record("lora_h5", variants.lora, "h5")
        record("quantised", variants.quantised)
        record("nibbles", variants.nibbles)
        record("quantised_einsums", variants.quantised_einsums)
        record("quantised_attention", variants.quantised_attention, family="keras-files")
        record_noise()
        options = {"assumeRightPadded": True}
        record("right_padded", models.masked_recurrences, kept=PREFIXES, options=options, expect=FUSED)
        record("early_masks", models.early_masks, kept=GAPS)
        record("ops", functions.keras_ops)
        record("sequence_ops", functions.keras_sequence_ops)
        record("numerics", functions.keras_numerics)
        record("networks", functions.keras_networks)
        record("signals", functions.keras_signals)
        record("indexing", functions.keras_indexing)
        record("applications", models.applications, "unzipped")
        record("sharded", models.nesting, "sharded")
        record("channels_first", models.channels_first)
        # Keras rounds each step to float16, whose steps near 1 are 1e-3.
        record("mixed_precision", models.mixed_precision, rtol=2e-3, atol=2e-3)
    else:
        record("attention_h5", lambda k: (lambda i, o: (i[:2], o[2:6]))(*models.attention(k)), "h5")
        record("everyday_lambdas", lambdas.everyday)
        record("functions", functions.tf_functions)
        record("sequence_functions", functions.tf_sequence_functions)
        record("mixtures", edges.tf_mixtures, kept=GAPS)
        record("operators", functions.tf_operators, "h5")
        record("recurrent_dropout", edges.recurrent_dropout, family="keras-files")
        record_cudnn()


main()
