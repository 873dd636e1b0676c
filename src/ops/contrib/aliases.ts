// Operators that onnxruntime had before the standard did.
import { attr } from '../../ir/attrs.ts';
import { defineExtension } from '../../ir/extension.ts';
import { reshape } from '../build/shapes.ts';
import { int64, scalarOf } from '../build/sizes.ts';
import { DequantizeLinear, QuantizeLinear } from '../quantized/quantize.ts';
import { Trilu } from '../tensor/diagonals.ts';
import { GatherND } from '../tensor/gather-scatter.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { Range } from '../tensor/shape.ts';
import { GridSample } from '../vision/sampling.ts';
import { domain } from './domain.ts';

export const ContribQuantizeLinear = defineExtension({
  domain,
  type: 'QuantizeLinear',
  inputs: ['x', 'scale', 'zero_point:int?'],
  attrs: { axis: attr.optional(attr.int()) },
  decompose: (b, inputs, attrs) => b.op(QuantizeLinear, inputs, attrs),
});

export const ContribDequantizeLinear = defineExtension({
  domain,
  type: 'DequantizeLinear',
  inputs: ['x', 'scale:tensor', 'zero_point?'],
  attrs: { axis: attr.optional(attr.int()) },
  decompose: (b, inputs, attrs) => b.op(DequantizeLinear, inputs, attrs),
});

const SAMPLING_MODES = { bilinear: 'linear', nearest: 'nearest', bicubic: 'cubic' } as const;

export const ContribGridSample = defineExtension({
  domain,
  type: 'GridSample',
  inputs: ['x', 'grid'],
  attrs: {
    mode: attr.oneOf('bilinear', 'nearest', 'bicubic'),
    padding_mode: attr.oneOf('zeros', 'border', 'reflection'),
    align_corners: attr.bool(false),
  },
  decompose: (b, inputs, attrs) => b.op(GridSample, inputs, { ...attrs, mode: SAMPLING_MODES[attrs.mode] }),
});

export const ContribTrilu = defineExtension({
  domain,
  type: 'Trilu',
  inputs: ['x', 'k:int64?'],
  attrs: { upper: attr.bool(true) },
  decompose: (b, inputs, attrs) => b.op(Trilu, inputs, attrs),
});

export const ContribRange = defineExtension({
  domain,
  type: 'Range',
  inputs: ['start', 'limit', 'delta?'],
  decompose: (b, inputs) =>
    b.op(
      Range,
      inputs.map((input) => (input ? scalarOf(b, input) : 1)),
    ),
});

export const ContribGatherND = defineExtension({
  domain,
  type: 'GatherND',
  inputs: ['data', 'indices:int'],
  decompose: (b, [data, indices]) => b.op(GatherND, [data, int64(b, indices)]),
});

export const ExpandDims = defineExtension({
  domain,
  type: 'ExpandDims',
  inputs: ['x', 'axis:int'],
  decompose: (b, [x, axis]) => b.op(Unsqueeze, [x, reshape(b, int64(b, axis), [1])]),
});
