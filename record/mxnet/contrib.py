"""The operators of detectors and of optical flow, seldom used ones, and those of mx.np."""

import mxnet as mx
from arrays import C, I, S, each
from recording import case

SMALL = [{"N": 1, "H": 3, "W": 4}, {"N": 2, "H": 3, "W": 2}]


@case
def detectors(r):
    x = r.input("x", "N,24,H,W")
    anchors = C.MultiBoxPrior(x, sizes=(0.5, 0.8), ratios=(1, 2), clip=True)
    chances = S.reshape(S.softmax(2 * S.reshape(S.slice_axis(x, 1, 0, 9), (0, 3, -1)), axis=1), (0, 0, -1))
    shifts = S.flatten(S.slice_axis(x, 1, 9, 21))
    results = [anchors, C.MultiBoxPrior(x, ratios=(0.5,), steps=(0.2, 0.3), offsets=(0.1, 0.6))]
    for settings in ({"nms_topk": 9}, {"force_suppress": True, "clip": False}, {"nms_threshold": -1}):
        results.append(C.MultiBoxDetection(chances, shifts, anchors, threshold=0.4, **settings))
    image = r.input("image", "N,3", make=lambda dims, sizes: [[16 * sizes["H"], 16 * sizes["W"] - 3, 1.5]] * dims[0])
    maps = S.slice_axis(x, 1, 0, 8), S.slice_axis(x, 1, 8, 24) / 2, image
    settings = {"scales": (1, 2), "ratios": (0.5, 2), "rpn_min_size": 8, "output_score": True}
    regions = C.MultiProposal(*maps, rpn_pre_nms_top_n=20, rpn_post_nms_top_n=5, threshold=0.3, **settings)
    first = [S.slice_axis(each, 0, 0, 1) for each in maps]
    results += [regions, C.Proposal(*first, rpn_post_nms_top_n=12, threshold=0.1, **settings)]
    results.append(C.PSROIPooling(x, regions[0], spatial_scale=1 / 16, output_dim=2, pooled_size=3, group_size=2))
    results.append(C.box_iou(S.slice_axis(anchors, 1, 0, 3), S.slice(regions[0], (0, 1), (2, 5)) / 50))
    r.save(results, SMALL)


@case
def deformations(r):
    x, y = r.input("x", "N,2,H,W"), r.input("y", "N,2,H,W")
    offsets, mask = S.tile(y, (1, 6, 1, 1)) * 1.7, S.tile(x, (1, 3, 1, 1))
    settings = {"kernel": (3, 1), "pad": (1, 0), "num_filter": 2, "num_deformable_group": 2}
    r.save(
        [
            C.DeformableConvolution(x, offsets, **settings),
            C.ModulatedDeformableConvolution(x, offsets, mask, **settings),
        ]
        + [S.Correlation(x, y, max_displacement=1, pad_size=1)]
        + [
            S.Correlation(x, y, 3, 2, 2, 2, 3, is_multiply=False),
            S.image.normalize(S.slice_axis(x, 1, 0, 1), (0.5,), (2,)),
        ]
        + [S.image.to_tensor(S.transpose(x, (0, 2, 3, 1)))],
        SMALL,
    )


@case
def rarities(r):
    x, ids = r.input("x", "3,3"), r.input("ids", "2", make=lambda *_: [2, 0])
    positive = S.dot(x, x, transpose_b=True) + S.eye(3)
    r.save(
        [*each(S, "erfinv gammaln", x * 0.9), S.smooth_l1(x, scalar=2), S.moments(x, axes=(1,)), S.eye(2, 3, 1)]
        + [*each(C, "round_ste sign_ste", x * 2), C.gradientmultiplier(x, scalar=-1), S.linspace(1, 2, 4, False)]
        + [*each(S.linalg, "det inverse potrf slogdet", positive), S.IdentityAttachKLSparseReg(S.sigmoid(x))]
        + [S.cast(part, "float32") for part in S.amp_multicast(S.cast(x, "float16"), x / 3, num_outputs=2)]
        + [C.index_copy(x, ids, S.slice_axis(x, 0, 1, 3)), S.scatter_nd(ids, S.stack(ids, 2 - ids), (3, 3))]
        + [I._slice_assign_scalar(x, 7, (0, 1), (3, 2), (2, 1)), I._slice_assign(x, S.eye(2), (1, 0), (3, 2))],
        SMALL[:1],
    )


@case
def masked_rows(r):
    def run(symbol, _, feeds):
        results = mx.nd.CachedOp(symbol)(*(mx.nd.array(feeds[name]) for name in symbol.list_inputs()))
        return {symbol.list_outputs()[0]: results.asnumpy()}

    r.save([C.boolean_mask(r.input("x", "H,W"), r.input("keep", "H", make=lambda *_: [1, 0, 2]))], SMALL, run=run)


@case
def numpy_interface(r):
    with mx.util.np_shape(True):
        np_, npx = mx.sym.np, mx.sym.npx
        x, y = (r.input(name, shape, 0.1, 0.9).as_np_ndarray() for name, shape in (("x", "N,3"), ("y", "3")))
        whole = (x * 9).astype("int32")
        results = each(np_, "absolute arccos arcsin arcsinh arctan arctanh cbrt ceil cos cosh degrees exp expm1 fix", y)
        results += each(np_, "floor log log10 log1p log2 negative radians reciprocal rint sign sin sinh sqrt square", y)
        results += [*each(np_, "tan tanh trunc copy logical_not isnan isinf", y), np_.arccosh(y + 1)]
        for operands in ((x, y), (y, 0.5), (0.5, y)):
            results += each(np_, "arctan2 mod power subtract true_divide", *operands)
        for operands in ((x, y), (y, 0.5)):
            results += each(np_, "add multiply equal not_equal greater greater_equal less less_equal", *operands)
        results += [
            whole / 2,
            whole / 2.5,
            whole.astype("uint8") / 256,
            (x > y) + (x > 0.2),
            (x > y) * (x > 0.5),
            np_.sum(x * 3, axis=1, dtype="int32"),
            (x > y) * 2,
            whole * 0.5,
            whole + x,
            (x > y) * x,
            npx.relu(y - 0.5),
            npx.sigmoid(y),
        ]
        results += [np_.where(x > y, x, y), np_.where(x > y, x, 2.0), np_.where(x > y, 2.0, y)]
        results += [*each(np_, "sum prod max min mean argmax argmin", x), *each(np_, "any all sum", x > y, axis=0)]
        results += [np_.var(x, axis=1, ddof=1), np_.std(x, axis=-1, keepdims=True), np_.argmax(x, 1)]
        results += [np_.matmul(x, y), np_.dot(x, np_.transpose(x)), np_.einsum("ij,j->ji", x, y), np_.flip(x, 1)]
        cube = np_.reshape(np_.stack([x, x * 2], 1), (-1, 1, 2, 3))
        results += [npx.reshape(cube, (-2, -3, -5)), npx.reshape(cube, (-5, -6, 1, -1, -4)), np_.squeeze(cube, 1)]
        results += [np_.concatenate([x, x], 1), np_.tril(np_.broadcast_to(y, (2, 3)), 1), np_.full_like(x, 2)]
        results += [np_.arange(1, 7, 2), np_.eye(2), np_.ones((2,)), np_.zeros(())]
        r.save([result.as_nd_ndarray() for result in results], SMALL)
