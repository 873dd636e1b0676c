"""Windows."""

import cntk as C
import numpy as np
from recorder import case, outputs, random, randomized, weights

L = C.layers


def image(*shape):
    return C.input_variable(shape, name="x")


@case(expect={"has": ["Conv"], "lacks": ["Pad"]})
def convolutions():
    x, padded = image(2, 8, 9), [False, True, True]
    return outputs(
        layer=randomized(L.Convolution2D((3, 2), 3, activation=C.relu)(x)),
        even_kernel=C.convolution(weights(2, 2, 2, 4), x, auto_padding=padded),
        halved=C.convolution(weights(2, 2, 3, 3), x, strides=(2, 2, 2), auto_padding=padded),
        thirded=C.convolution(weights(2, 2, 5, 3), x, strides=(2, 3, 3), auto_padding=padded),
        one_map=C.convolution(weights(2, 3, 3), x, auto_padding=[False, False, True]),
    )


@case()
def unusual_convolutions():
    x = image(4, 5, 8)
    return outputs(
        grouped=C.convolution(weights(6, 2, 3, 3), x, groups=2, auto_padding=[False, True, True]),
        skipping=C.convolution(weights(2, 4, 1, 1), x, strides=(4, 3, 4), auto_padding=[False, True, True]),
        along_channels=C.convolution(weights(2, 3, 2, 2), x, strides=(1, 2, 2), auto_padding=[False, True, True]),
        line=randomized(L.Convolution1D(3, 2, pad=True)(C.reshape(x, (20, 8)))),
        volume=randomized(L.Convolution3D(2, 2, strides=2)(C.reshape(x, (2, 2, 5, 8)))),
    )


def spread_out(model):
    """CNTK dilates only on a GPU. Zeros between a kernel's taps come to the same."""
    x, kernel = image(2, 5, 8), np.zeros((2, 2, 4, 5), np.float32)
    kernel[..., ::3, ::2] = model.parameters[0].value
    return dilated_pair(C.constant(kernel), x, (1, 1, 1))


def dilated_pair(kernel, x, dilation):
    return outputs(
        padded=C.convolution(kernel, x, dilation=dilation, auto_padding=[False, True, True]),
        inside=C.convolution(kernel, x, dilation=dilation, auto_padding=[False]),
    )


@case(oracle=spread_out)
def dilated_convolutions():
    return dilated_pair(weights(2, 2, 2, 3), image(2, 5, 8), (1, 3, 2))


@case()
def transposed_convolutions():
    x = image(2, 3, 4)
    return randomized(
        outputs(
            full=L.ConvolutionTranspose((3, 2), 3, strides=2)(x),
            padded=L.ConvolutionTranspose((3, 4), 2, strides=2, pad=True)(x),
            doubled=L.ConvolutionTranspose((3, 4), 2, strides=2, pad=True, output_shape=(6, 8))(x),
            gapped=L.ConvolutionTranspose((2, 1), 2, strides=3, pad=True, output_shape=(9, 12))(x),
        )
    )


@case()
def pooling():
    x = image(2, 7, 8)
    return outputs(
        largest=L.MaxPooling((3, 2), strides=2, pad=True)(x),
        mean=L.AveragePooling((3, 4), strides=(2, 3), pad=True)(x),
        with_padding=C.pooling(x, C.AVG_POOLING, (3, 3), (2, 2), [False, True, True], include_pad=True),
        rounded_up=C.pooling(x, C.MAX_POOLING, (2, 3), (2, 2), ceil_out_dim=True),
        mean_rounded_up=C.pooling(x, C.AVG_POOLING, (2, 3), (2, 2), ceil_out_dim=True),
        across_channels=C.pooling(x, C.MAX_POOLING, (2, 2, 2), (1, 3, 3)),
        rows_only=C.pooling(x, C.AVG_POOLING, (3,), (2,)),
        one_stride=C.pooling(x, C.MAX_POOLING, (2, 2), (2,)),
        one_flag=C.pooling(x, C.MAX_POOLING, (3, 3), (1,), [True]),
        whole=L.GlobalAveragePooling()(x),
    )


@case(free=[7, 9])
def free_image():
    x = image(2, C.FreeDimension, C.FreeDimension)
    return randomized(
        outputs(
            halved=L.Convolution2D(3, 2, strides=2, pad=True)(x),
            thirded=L.Convolution2D(3, 2, strides=3, pad=True)(x),
            largest=L.MaxPooling((3, 3), strides=3, pad=True)(x),
            mean=L.AveragePooling((4, 4), strides=3, pad=True)(x),
            spread=L.ConvolutionTranspose((3, 3), 1, strides=2, pad=True)(x),
        )
    )


@case()
def unpooling():
    x = image(2, 4, 7)
    pooled = C.pooling(x, C.MAX_POOLING, (2, 3), (2, 3))
    return outputs(y=C.unpooling(pooled * 2 + 1, x, C.MAX_UNPOOLING, (2, 3), (2, 3)))


def regions(shape):
    corners = random.uniform(0, 8, shape[:-1] + (2,))
    return np.concatenate([corners, corners + random.uniform(1, 9, corners.shape)], -1)


@case(feeds={"regions": regions})
def roi_pooling():
    given = C.input_variable((3, 4), name="regions")
    return outputs(y=C.roipooling(image(2, 7, 8), given, C.MAX_POOLING, (2, 3), 0.5))


@case()
def cropping():
    x = image(2, 8, 9)
    small = L.Convolution2D((3, 5), 2)(x)
    coarse = L.MaxPooling((2, 2), strides=2)(C.relu(L.Convolution2D((3, 3), 2, pad=True)(x)))
    enlarged = L.ConvolutionTranspose((6, 8), 2, strides=2)(coarse)
    return randomized(
        outputs(
            manual=C.crop_manual(x, small, 1, 2),
            automatic=C.crop_automatic(x, small),
            restored=C.crop_automatic(enlarged, x),
            between_pixels=C.crop_automatic(x, L.Convolution2D((2, 4), 2)(x)),
            by_ancestors=C.crop_automatic_with_ancestors(enlarged, small, x, x),
            scaled=C.image_scaler(x, 2.0, [0.5, -1.0]),
        )
    )
