"""Layers of convolutional and dense networks."""

import json

import mxnet as mx
import numpy as np
from mxnet.gluon import nn
from recording import SIZES, as_array, case, execute

S, C = mx.sym, mx.sym.contrib


@case
def convolutions(r):
    x, line = r.input("x", "N,4,H,W", implied=True), r.input("line", "N,2,W", implied=True)
    volume = r.input("volume", "N,1,3,T,3", implied=True)
    r.save(
        [
            S.Convolution(x, kernel=(3, 2), num_filter=2, stride=(2, 1), pad=(1, 0)),
            S.Convolution(x, kernel=(2, 2), num_filter=2, dilate=(2, 3), num_group=2, no_bias=True),
            S.Convolution_v1(x, kernel=(3, 3), num_filter=4, num_group=4, stride=(2, 2), cudnn_tune="off"),
            S.Convolution(line, kernel=3, num_filter=3, pad=2, stride=2, layout="NCW"),
            S.Convolution(volume, kernel=(2, 2, 3), num_filter=2, pad=(0, 1, 0)),
        ]
    )


@case
def deconvolutions(r):
    x, fixed = r.input("x", "N,4,T,2", implied=True), r.input("fixed", "N,2,3,3")
    r.save(
        [
            S.Deconvolution(x, kernel=(3, 2), num_filter=1, stride=(2, 3), pad=(1, 0), adj=(1, 2)),
            S.Deconvolution(x, kernel=(2, 2), num_filter=2, dilate=(2, 1), num_group=2, no_bias=False),
            S.Deconvolution(fixed, kernel=(3, 3), num_filter=1, stride=(2, 2), pad=(9, 9), target_shape=(6, 5)),
            S.Deconvolution(r.input("line", "N,2,W", implied=True), kernel=3, num_filter=2, stride=2),
        ]
    )


@case
def channels_last(r):
    """MXNet convolves channels-last on a GPU only, so the oracle is its convolution of the transposed arrays."""
    x = r.input("x", "N,H,W,3", implied=True)
    kernel, bias = r.weight("kernel", (2, 3, 2, 3)), r.weight("bias", (2,))
    window = {"kernel": (3, 2), "num_filter": 2, "pad": (1, 0), "name": "conv"}
    first = S.Convolution(S.transpose(x, (0, 3, 1, 2)), S.transpose(kernel, (0, 3, 1, 2)), bias, **window)

    def pooled(y):
        return S.Pooling(y, kernel=(2, 3), stride=(2, 1), pool_type="avg", layout="NHWC", name="pool")

    twin = pooled(S.transpose(first, (0, 2, 3, 1)))
    r.save([pooled(S.Convolution(x, kernel, bias, layout="NHWC", **window))], run=lambda _, *rest: execute(twin, *rest))


@case
def dense(r):
    x, cube = r.input("x", "N,5", implied=True), r.input("cube", "N,2,3")
    r.save(
        [S.FullyConnected(x * 2, num_hidden=3), S.FullyConnected(cube, num_hidden=2, no_bias=True)]
        + [S.FullyConnected(cube, num_hidden=4, flatten=False)]
    )


@case
def activations(r):
    x, image = r.input("x", "N,4", -3, 3), r.input("image", "N,3,2,3")
    r.save(
        [S.Activation(x, kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")]
        + [S.LeakyReLU(x, act_type=kind) for kind in ("leaky", "elu", "selu", "gelu", "prelu")]
        + [S.LeakyReLU(x, slope=0.1), S.LeakyReLU(x, act_type="elu", slope=0.7), S.LeakyReLU(x)]
        + [S.LeakyReLU(image, act_type="prelu"), S.LeakyReLU(image, r.weight("shared", (1,)), act_type="prelu")]
        + [S.LeakyReLU(x, act_type="rrelu")[0]]
    )


@case
def pools(r):
    x, line = r.input("x", "N,2,H,W"), r.input("line", "N,2,H")
    window = {"kernel": (3, 2), "stride": (2, 2), "pad": (1, 0)}
    kinds = [{"pool_type": kind} for kind in ("max", "avg", "sum")]
    kinds += [{"pool_type": "avg", "count_include_pad": False}] + [{"pool_type": "lp", "p_value": p} for p in (1, 2, 3)]
    r.save(
        [S.Pooling(x, **window, **kind) for kind in kinds]
        + [S.Pooling(x, global_pool=True, kernel=(1, 1), **kind) for kind in kinds]
        + [S.Pooling(line, kernel=2), S.Pooling(line, kernel=3, stride=2, pad=(0, 0, 0), pooling_convention="same")]
        + [S.Pooling(r.input("volume", "N,1,2,T,3"), kernel=(2, 2, 2), pool_type="avg")],
        atol=1e-4,
    )


@case
def full_pools(r):
    """The last window overhangs the padding. With the second shape, it may hold nothing of the input."""
    x = r.input("x", "N,1,H,W")
    windows = [{"kernel": (3, 3), "stride": (2, 2), "pad": (1, 0)}, {"kernel": (2, 1), "stride": (2, 3), "pad": (1, 0)}]
    kinds = [{"pool_type": kind} for kind in ("max", "avg", "sum")]
    r.save(
        [
            S.Pooling(x, pooling_convention="full", **window, **kind)
            for window in windows
            for kind in kinds + [{"pool_type": "avg", "count_include_pad": False}]
        ]
        + [S.Pooling_v1(x, pooling_convention="full", **windows[0], **kind) for kind in kinds]
    )


@case
def adaptive_pools(r):
    x, fixed = r.input("x", "N,2,H,W"), r.input("fixed", "N,1,4,6")
    r.save(
        [C.AdaptiveAvgPooling2D(x), C.AdaptiveAvgPooling2D(x, output_size=4)]
        + [C.AdaptiveAvgPooling2D(fixed, output_size=size) for size in ((2, 2), (3, 7))]
    )


@case
def batch_norms(r):
    x = r.input("x", "N,3,2,4")
    r.save(
        [S.BatchNorm(x), S.BatchNorm(x, fix_gamma=False, eps=0.1, momentum=0.5, use_global_stats=True)]
        + [S.BatchNorm(x, fix_gamma=False, axis=-1), S.BatchNorm(S.flatten(x), fix_gamma=False), S.BatchNorm_v1(x)]
        + [C.SyncBatchNorm(x, fix_gamma=False, key="shared")]
    )


@case
def normalizations(r):
    x = r.input("x", "N,4,2,3")
    r.save(
        [S.InstanceNorm(x), S.LayerNorm(x), S.LayerNorm(x, axis=1, eps=0.1), S.GroupNorm(x, num_groups=2)]
        + [S.L2Normalization(x), S.L2Normalization(x, mode="channel", eps=0.5), S.L2Normalization(x, mode="spatial")]
        + [S.LRN(x, nsize=3), S.LRN(x, nsize=3, alpha=0.5, beta=0.6, knorm=1.5)],
        atol=1e-4,
    )


@case
def softmaxes(r):
    x, lengths = r.input("x", "N,2,4", -3, 3), r.integers("lengths", "N,2", 0, 4, dtype="int32")
    r.save(
        [S.softmax(x), S.softmax(x, axis=1, temperature=2), S.log_softmax(x, axis=0), S.softmin(x)]
        + [S.softmax(x, lengths, use_length=True), S.SoftmaxActivation(x), S.SoftmaxActivation(x, mode="channel")]
    )


@case
def loss_heads(r):
    x = r.input("x", "N,3,2", -3, 3)
    rows = S.flatten(x)
    r.save(
        [S.SoftmaxOutput(rows, name="softmax"), S.SoftmaxOutput(x, use_ignore=True, normalization="valid")]
        + [S.SoftmaxOutput(x, multi_output=True), S.SoftmaxOutput(x, preserve_shape=True), S.SVMOutput(rows)]
        + [S.LinearRegressionOutput(x, S.var("raw_label") * 2), S.LogisticRegressionOutput(x, grad_scale=2)]
        + [S.MAERegressionOutput(x)]
    )


@case
def pads_and_crops(r):
    x, like = r.input("x", "N,1,H,W"), r.input("like", "N,2,T,3")
    r.save(
        [S.pad(like, mode, (0, 0, 0, 0, 1, 2, 2, 0), 1.5) for mode in ("constant", "edge", "reflect")]
        + [S.Crop(x, h_w=(3, 2), offset=(1, 2)), S.Crop(x, h_w=(3, 2), center_crop=True)]
        + [S.Crop(x, like, offset=(2, 1)), S.Crop(x, like, center_crop=True)]
    )


@case
def resizes(r):
    x, like = r.input("x", "N,1,T,3"), r.input("like", "N,1,H,W")
    doubled = S.UpSampling(x, scale=2, sample_type="nearest")
    modes = ("to_even_down", "to_even_up", "to_odd_down", "to_odd_up")
    r.save(
        [doubled, S.UpSampling(doubled, x, scale=1, sample_type="nearest")]
        + [S.UpSampling(doubled, x, scale=1, sample_type="nearest", multi_input_mode="sum")]
        + [
            S.UpSampling(
                x, r.weight(f"kernel{scale}", (1, 1, side, side)), scale=scale, num_filter=1, sample_type="bilinear"
            )
            for scale, side in ((2, 4), (3, 5))
        ]
        + [C.BilinearResize2D(x, height=5, width=2), C.BilinearResize2D(x, height=1, width=5, align_corners=False)]
        + [C.BilinearResize2D(x, scale_height=1.5, scale_width=2), C.BilinearResize2D(x, like, mode="like")]
        + [C.BilinearResize2D(x, scale_height=2, scale_width=1.5, mode="odd_scale")]
        + [C.BilinearResize2D(x, mode=mode) for mode in modes]
    )


@case
def regions(r):
    def make(dims, sizes):
        corner = r.uniform((dims[0], 2), -1, 6)
        images = np.arange(dims[0])[:, None] % (sizes["N"] + 1) - 1
        return np.concatenate([images, corner, corner + r.uniform((dims[0], 2), 0, 9)], 1)

    x, rois = r.input("x", "N,2,H,W"), r.input("rois", "T,5", make=make)
    inside = S.concat(S.relu(S.slice_axis(rois, 1, 0, 1)), S.slice_axis(rois, 1, 1, None))
    r.save(
        [S.ROIPooling(x, rois, (2, 3), 0.5), C.ROIAlign(x, inside, (2, 3), 0.5)]
        + [C.ROIAlign(x, inside, (3, 2), 0.75, sample_ratio=2, aligned=True)]
    )


@case
def samplers(r):
    x, maps = r.input("x", "N,2,4,5"), r.input("maps", "N,6")
    grid = S.GridGenerator(maps, "affine", (3, 4))
    r.save([grid, S.BilinearSampler(x, grid), S.SpatialTransformer(x, maps, (2, 3), "affine", "bilinear")])


@case
def gluon_classifier(r):
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(4, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(ceil_mode=True))
        net.add(nn.Conv2D(4, 3, groups=2), nn.PReLU(), nn.Swish(), nn.GlobalAvgPool2D(), nn.Dropout(0.5), nn.Dense(3))
    r.input("data", "N,3,H,W", implied=True)
    export(r, net)


@case
def half_precision(r):
    """The statistics of a batch normalisation stay float32."""
    x = r.input("x", "N,3,2", dtype="float16")
    r.weights["scale"] = r.uniform((3, 1)).astype(np.float16)
    r.save([S.relu(S.BatchNorm(S.broadcast_mul(x, S.var("scale")), fix_gamma=False)) + 0.5], atol=4e-3, rtol=2e-3)


def export(r, net, **details):
    """Gluon writes the files itself, once the block has run."""
    feeds = [r.feeds(sizes) for sizes in SIZES]
    net.initialize()
    net.hybridize()
    net(*map(as_array, feeds[0].values()))
    for name, parameter in net.collect_params().items():
        parameter.set_data(as_array(r.uniform(parameter.shape, 0.25 if name.endswith("_var") else -1)))
    net.export(str(r.folder / "model"))
    path = r.folder / "model-symbol.json"
    path.write_text(json.dumps(json.loads(path.read_text()), separators=(",", ":")))
    r.record(feeds, **details)
