"""Records Keras 1's cases: KERAS_BACKEND=theano|tensorflow python record/keras/keras1.py

It needs Python 3.6, with keras==1.2.2, theano==0.9.0, tensorflow==0.12.1, numpy==1.16.* and h5py==2.10.*.
"""

import gzip
import os
import sys
import tempfile
from pathlib import Path

os.environ["THEANO_FLAGS"] = "cxx=,optimizer=None,floatX=float32"
sys.path.append(str(Path(__file__).resolve().parent.parent))

import keras
import numpy as np
from case import fresh_folder, write_case
from keras import backend as K
from keras import layers as L
from keras.models import Model, Sequential

random = np.random.RandomState(0)
IS_THEANO = K.backend() == "theano"


def images(ordering):
    """The layers that do not save their order of axes take it from the others."""
    K.set_image_dim_ordering(ordering)
    image, film = L.Input((3, 6, 5), name="image"), L.Input((2, 3, 4, 3), name="film")
    size = (None, 2, 11, 9) if ordering == "th" else (None, 5, 11, 2)
    padded = L.UpSampling2D((1, 2))(L.Cropping2D(((1, 0), (0, 1)))(L.ZeroPadding2D((1, 0, 2, 1))(image)))
    outputs = [
        L.Flatten()(L.Convolution2D(2, 3, 2, border_mode="same", subsample=(2, 1), activation="relu")(padded)),
        L.AtrousConvolution2D(2, 2, 2, atrous_rate=(2, 2), border_mode="full" if IS_THEANO else "same")(image),
        L.AveragePooling2D((3, 2), (2, 2), "same")(L.MaxPooling2D((2, 3), border_mode="same")(image)),
        L.GlobalMaxPooling2D()(L.BatchNormalization(axis=1)(image)),
        L.Deconvolution2D(2, 3, 3, (2, *size[1:]), subsample=(2, 2), border_mode="same")(image),
        L.Convolution3D(2, 2, 1, 2, bias=False)(film),
        L.ConvLSTM2D(2, 2, 3, border_mode="same")(film),
        L.LocallyConnected2D(2, 2, 4)(image),
    ]
    return Model([image, film], outputs + ([] if IS_THEANO else [L.SeparableConvolution2D(5, 2, 2)(image)]))


def sequences():
    ids, x = L.Input((5,), dtype="int32", name="ids"), L.Input((5, 3), name="x")
    words = L.Embedding(4, 3, mask_zero=True)(ids)
    row, other = L.GRU(3, go_backwards=True)(words), L.LSTM(3, consume_less="gpu")(x)
    inner = Sequential([L.Dense(3, input_dim=3, trainable=False), L.BatchNormalization(), L.PReLU(), L.Highway()])
    outputs = [
        L.TimeDistributed(L.Dense(2))(L.Bidirectional(L.LSTM(2, return_sequences=True))(words)),
        L.TimeDistributedDense(2, activation="softmax")(L.SimpleRNN(2, return_sequences=True)(x)),
        L.MaxPooling1D(2, border_mode="same")(L.Convolution1D(2, 4, border_mode="same")(L.ZeroPadding1D((1, 0))(x))),
        L.MaxoutDense(2, 3)(L.SReLU()(L.ParametricSoftplus()(L.Dropout(0.5)(inner(row))))),
        L.BatchNormalization(mode=1)(L.BatchNormalization(mode=2)(x)),
        L.Lambda(lambda t: K.expand_dims(t / 2.0 - 1, dim=1))(row),
        *(L.merge([row, other], mode) for mode in ("sum", "mul", "ave", "max", "concat", "dot", "cos")),
        L.merge([row, other], lambda pair: K.abs(pair[0] - pair[1]), output_shape=(3,)),
    ]
    return Model([ids, x], outputs)


def branches():
    left = Sequential([L.Dense(2, input_dim=3, name="left"), L.Activation("tanh")])
    right = Sequential([L.Embedding(4, 2, input_length=5, name="right"), L.GRU(2, consume_less="gpu")])
    return Sequential([L.Merge([left, right], mode="concat"), L.Dense(2, name="y")])


def draw(x):
    shape = [2, *x._keras_shape[1:]]
    return random.randint(0, 4, shape).astype("int32") if "int" in str(x.dtype) else random.randn(*shape).astype("f")


def record(name, model, inputs=None):
    spreads = ["running_std" in weight.name for weight in model.weights]
    for weight, is_spread in zip(model.weights, spreads):  # noqa: B905 - this is Python 3.6
        # Quarters keep the file small.
        K.set_value(weight, random.randint(1 if is_spread else -3, 4, K.get_value(weight).shape).astype("f") / 4)
    graph = getattr(model, "model", None) or model
    feeds = [draw(x) for x in graph.inputs]
    results = model.predict(feeds) if len(graph.outputs) > 1 else [model.predict(feeds)]
    folder = fresh_folder("keras", f"k1.2_{K.backend()}_{name}")
    with tempfile.TemporaryDirectory() as scratch:
        model.save(f"{scratch}/model.h5")
        with gzip.GzipFile(str(folder / "model.h5.gz"), "w", mtime=0) as packed:
            packed.write(Path(scratch, "model.h5").read_bytes())
    sides = [dict(zip(*pair)) for pair in ((inputs or graph.input_names, feeds), (graph.output_names, results))]  # noqa: B905
    write_case(folder, "model.h5.gz", [sides], f"keras {keras.__version__} on {K.backend()}")


record("channels_first", images("th"))
record("channels_last", images("tf"))
record("sequences", sequences())
if IS_THEANO:
    model = branches()
    model.build()
    record("branches", model, ["left_input", "right_input"])
