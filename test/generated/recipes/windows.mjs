// Convolutions, pools and the operators that sample images.
import { product, range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { vector } from '../graph/graph.mjs';
import { combine, isFixed, least, productOf } from '../sizes.mjs';
import { flag, forEach, operandLike } from './steps.mjs';

const unlessAll = (g, list, usual) => (list.every((n) => n === usual) && g.chance(0.7) ? undefined : list);

/** The attributes of a window that fits these sizes. */
export function windowFor(g, spatial, { mayDilate = true, mayPadItself = true } = {}) {
  const auto_pad = mayPadItself && g.chance(0.25) ? g.pick(['SAME_UPPER', 'SAME_LOWER', 'VALID']) : undefined;
  const axes = spatial.map((size) => {
    const kernel = g.pick([1, 2, 2, 3, 3, 4]);
    const dilation = mayDilate ? g.pick([1, 1, 1, 2]) : 1;
    const pads = [0, 1].map(() => (auto_pad || g.chance(0.5) ? 0 : g.between(0, kernel - 1)));
    const fits = auto_pad?.startsWith('SAME') || (kernel - 1) * dilation < least(size) + pads[0] + pads[1];
    return {
      stride: g.pick([1, 1, 2, 2, 3]),
      ...(fits ? { kernel, dilation, pads } : { kernel: 1, dilation, pads: [0, 0] }),
    };
  });
  return {
    auto_pad,
    kernel_shape: axes.map(({ kernel }) => kernel),
    strides: unlessAll(
      g,
      axes.map(({ stride }) => stride),
      1,
    ),
    dilations: mayDilate
      ? unlessAll(
          g,
          axes.map(({ dilation }) => dilation),
          1,
        )
      : undefined,
    pads: auto_pad
      ? undefined
      : unlessAll(
          g,
          [0, 1].flatMap((side) => axes.map(({ pads }) => pads[side])),
          0,
        ),
  };
}

/** The attributes of a convolution of `x`, and the shape of its weights. */
export function filtersFor(g, x) {
  const channels = x.dims[1];
  ensure(least(channels) > 0);
  const group = isFixed(channels) ? g.pick([1, 1, channels, channels % 2 ? 1 : 2]) : 1;
  const filters = group * (group === 1 ? g.pick([1, 2, 3, 4, 9, 17]) : g.between(1, 2));
  const { kernel_shape, ...window } = windowFor(g, x.dims.slice(2));
  const attrs = { ...window, kernel_shape: g.maybe(kernel_shape), group: group === 1 ? g.maybe(1) : group };
  return { attrs, filters, dims: [filters, combine((n) => n / group, channels), ...kernel_shape] };
}

export function convolution(g, x) {
  const { attrs, filters, dims } = filtersFor(g, x);
  return g.op('Conv', [x, g.weights(x.dtype, dims), g.maybe(g.weights(x.dtype, [filters]))], attrs);
}

export function transposedConvolution(g, x) {
  const spatial = x.dims.slice(2);
  const { kernel_shape, ...window } = windowFor(
    g,
    spatial.map(() => 99),
  );
  const group = isFixed(x.dims[1]) && x.dims[1] % 2 === 0 ? g.pick([1, 2, x.dims[1] || 1]) : 1;
  const filters = g.between(1, 3);
  const attrs = {
    ...window,
    group,
    output_padding: g.maybe(spatial.map((_, i) => g.between(0, (window.strides?.[i] ?? 1) - 1))),
  };
  const operands = [
    x,
    g.weights(x.dtype, [x.dims[1], filters, ...kernel_shape]),
    g.maybe(g.weights(x.dtype, [group * filters])),
  ];
  if (!spatial.every(isFixed) || g.chance(0.8)) return g.op('ConvTranspose', operands, attrs);
  const full = spatial.map(
    (size, i) => (size - 1) * (window.strides?.[i] ?? 1) + (kernel_shape[i] - 1) * (window.dilations?.[i] ?? 1) + 1,
  );
  return g.op('ConvTranspose', operands, {
    ...attrs,
    pads: undefined,
    output_shape: full.map((size) => Math.max(size - g.between(0, 2), 1)),
  });
}

const DILATED_SINCE = { MaxPool: 10, LpPool: 18, AveragePool: 19 };

export function pool(g, type, x = g.operand(type, 3)) {
  const window = windowFor(g, x.dims.slice(2), { mayDilate: g.opset >= DILATED_SINCE[type] });
  const own = {
    ceil_mode: g.maybe(0, 1),
    count_include_pad: flag(g),
    storage_order: g.maybe(0, 1),
    p: g.maybe(1, 2, 3),
  };
  return g.ops(type, [x], { ...window, ...own }, type === 'MaxPool' && g.opset >= 8 && g.chance(0.25) ? 2 : 1)[0];
}

const SCALES = [1, 2, 2, 3, 1.5, 0.5, 0.75, 0.6, 1.3];

function resize(g) {
  const x = g.operand('Resize', 1, 4);
  const mode = g.maybe('nearest', 'linear', 'linear', ...(g.opset >= 11 ? ['cubic'] : []));
  const changes = (axis) => ((mode ?? 'nearest') === 'nearest' ? g.chance(0.6) : axis >= x.rank - 2);
  const changed = range(x.rank).filter(changes);
  const axes = g.opset >= 18 && changed.length > 0 ? g.maybe(g.shuffled(changed)) : undefined;
  const entries = (draw, kept) => (axes ?? range(x.rank)).map((axis) => (changed.includes(axis) ? draw() : kept(axis)));
  const scales = () =>
    g.numbers(
      entries(
        () => g.pick(SCALES),
        () => 1,
      ),
      'float32',
    );
  if (g.opset < 11) return g.op('Resize', [x, scales()], { mode });
  const coordinates = g.maybe(
    ...['half_pixel', 'pytorch_half_pixel', 'align_corners', 'asymmetric', 'tf_crop_and_resize'],
    ...(g.opset >= 19 ? ['half_pixel_symmetric'] : g.opset < 13 ? ['tf_half_pixel_for_nn'] : []),
  );
  const absent = g.opset < 13 ? vector('float32', []) : undefined;
  const corners = () => [
    ...entries(
      () => g.pick([0, 0.25, -0.2]),
      () => 0,
    ),
    ...entries(
      () => g.pick([1, 0.75, 1.2]),
      () => 1,
    ),
  ];
  const roi = coordinates === 'tf_crop_and_resize' ? g.numbers(corners(), 'float32') : absent;
  const sizes = g.chance(0.5)
    ? g.numbers(
        entries(
          () => g.size(),
          (axis) => x.dims[axis],
        ),
      )
    : undefined;
  return g.op('Resize', [x, roi, sizes ? absent : scales(), sizes], {
    mode,
    axes,
    coordinate_transformation_mode: coordinates,
    nearest_mode: g.maybe('round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'),
    cubic_coeff_a: g.maybe(-0.5),
    exclude_outside: mode === 'cubic' ? flag(g) : undefined,
    extrapolation_value: g.maybe(7),
    antialias: (mode ?? 'nearest') !== 'nearest' && g.chance(0.25) ? 1 : undefined,
    keep_aspect_ratio_policy: sizes && axes && g.maybe('stretch', 'not_larger', 'not_smaller'),
  });
}

/** The coordinates of regions, as x1, y1, x2, y2. */
const corner = (g, i) => (i < 2 ? g.uniform(-1, 2) : g.uniform(2, 6));

export const WINDOWS = {
  Conv: (g) => convolution(g, g.operand('Conv', 3)),
  ConvTranspose: (g) => transposedConvolution(g, g.operand('ConvTranspose', 3)),
  ...forEach('MaxPool AveragePool LpPool', pool),
  ...forEach('GlobalMaxPool GlobalAveragePool GlobalLpPool', (g, type) =>
    g.op(type, [g.operand(type, 3)], { p: g.maybe(1, 2, 3) }),
  ),
  MaxUnpool(g) {
    const x = g.operand('MaxUnpool', 3);
    const kernel_shape = x.dims.slice(2).map((size) => g.between(1, Math.min(least(size), 3)));
    const window = { kernel_shape, strides: kernel_shape };
    const shape = g.op('Shape', [x]);
    const isWhole = kernel_shape.every((n, i) => combine((size) => size % n, x.dims[i + 2]) === 0);
    return g.op('MaxUnpool', [...g.ops('MaxPool', [x], window, 2), isWhole ? g.maybe(shape) : shape], window);
  },
  Col2Im(g) {
    const image = g.shape(g.between(1, 3)).map((size) => combine((n) => Math.min(Math.max(n, 1), 6), size));
    const { kernel_shape, ...window } = windowFor(g, image, { mayPadItself: false });
    const { pads, strides, dilations } = window;
    const blocks = image.map((size, i) => {
      const room =
        (pads?.[i] ?? 0) + (pads?.[i + image.length] ?? 0) - (kernel_shape[i] - 1) * (dilations?.[i] ?? 1) - 1;
      return combine((n) => Math.floor((n + room) / (strides?.[i] ?? 1)) + 1, size);
    });
    const x = g.shaped('float32', [g.size(), g.between(1, 2) * product(kernel_shape), productOf(blocks)]);
    return g.op('Col2Im', [x, g.numbers(image), g.axes(kernel_shape)], window);
  },
  DeformConv(g) {
    const x = g.operand('DeformConv', 4, 4);
    const { attrs, filters, dims } = filtersFor(g, x);
    ensure(!attrs.auto_pad);
    const weights = g.weights(x.dtype, dims);
    const [batch, , ...plane] = g.op('Conv', [x, weights], attrs).dims;
    const offset_group = x.dims[1] % 2 === 0 ? g.between(1, 2) : 1;
    const taps = offset_group * dims[2] * dims[3];
    const offsets = g.input(x.dtype, [batch, 2 * taps, ...plane], () => g.uniform(-2, 2));
    const rest = [g.maybe(g.weights(x.dtype, [filters])), g.maybe(g.input(x.dtype, [batch, taps, ...plane]))];
    return g.op('DeformConv', [x, weights, offsets, ...rest], { ...attrs, offset_group });
  },
  Resize: resize,
  Upsample(g) {
    const x = g.operand('Upsample', 2, 4);
    const scales = x.dims.map((_, axis) => (axis < x.rank - 2 ? 1 : g.pick([1, 2, 2, 3, 1.5])));
    return g.op('Upsample', [x, g.opset >= 9 ? g.numbers(scales, 'float32') : undefined], {
      scales,
      mode: g.maybe('nearest', 'linear'),
    });
  },
  GridSample(g) {
    const x = g.operand('GridSample', 4, g.opset >= 20 ? 5 : 4);
    const coordinate = () => (g.habits.grain ? g.between(-6, 6) / 4 : g.uniform(-1.5, 1.5));
    const grid = g.input(x.dtype, [x.dims[0], ...g.shape(x.rank - 2), x.rank - 2], coordinate);
    return g.op('GridSample', [x, grid], {
      mode: g.opset >= 20 ? g.maybe('linear', 'nearest', 'cubic') : g.maybe('bilinear', 'nearest', 'bicubic'),
      padding_mode: g.maybe('zeros', 'border', 'reflection'),
      align_corners: flag(g),
    });
  },
  AffineGrid(g) {
    const rank = g.between(2, 3);
    const size = g.shape(rank + 2);
    const theta = operandLike(g, g.dtype(g.typesOf('AffineGrid')), [size[0], rank, rank + 1]);
    return g.op('AffineGrid', [theta, g.numbers(size)], { align_corners: flag(g) });
  },
  RoiAlign(g) {
    const x = g.operand('RoiAlign', 4, 4);
    const count = g.size();
    ensure(x.dims.every((size) => least(size) > 0));
    const images = g.weights('int64', [count], () => g.between(0, least(x.dims[0]) - 1));
    return g.op('RoiAlign', [x, g.weights(x.dtype, [count, 4], (_, i) => corner(g, i % 4)), images], {
      mode: g.maybe('avg', 'max'),
      output_height: g.maybe(2, 3),
      output_width: g.maybe(2, 3),
      sampling_ratio: g.maybe(0, 1, 2),
      spatial_scale: g.maybe(0.5, 2),
      coordinate_transformation_mode: g.maybe('half_pixel', 'output_half_pixel'),
    });
  },
  MaxRoiPool(g) {
    const x = g.operand('MaxRoiPool', 4, 4);
    ensure(x.dims.every((size) => least(size) > 0));
    const entry = (_, i) => (i % 5 === 0 ? g.between(0, least(x.dims[0]) - 1) : corner(g, (i % 5) - 1));
    const attrs = { pooled_shape: [g.between(1, 3), g.between(1, 3)], spatial_scale: g.maybe(0.5, 2) };
    return g.op('MaxRoiPool', [x, g.weights(x.dtype, [g.size(), 5], entry)], attrs);
  },
};
