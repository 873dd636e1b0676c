// Finds the integer kernels for float calls that lie between DequantizeLinear and QuantizeLinear.
import { complete, getOrInsert } from '../../base/arrays.ts';
import { type DType, limitsOf } from '../../base/dtype.ts';
import type { Quantization } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import { producerOf, Value } from '../../ir/graph.ts';
import { tensorType } from '../../ir/types.ts';
import { DequantizeLinear, QuantizeLinear } from '../../ops/index.ts';
import { perTensor, quantizationIn, sameQuantization } from '../../ops/quantized/index.ts';
import { apply, type Call, constantOf, type Operand, Quantized, Result, typeLike } from './calls.ts';
import { dataPositions, KERNELS, type Runtime, takesQuantized } from './kernels.ts';
import { inIntegers, isProduct } from './quantized-products.ts';

/** The least and the greatest result of the kernels that take no notice of how their result is quantised. */
const FIXED_RANGES: Readonly<Record<string, readonly [number, number] | undefined>> = {
  LOGISTIC: [0, 1],
  SOFTMAX: [0, 1],
  TANH: [-1, 1],
  LOG_SOFTMAX: [-255 / 16, 1 / 16],
};

/** These give their result in the quantisation of their operand. */
const BLENDING = new Set(['AVERAGE_POOL_2D', 'RESIZE_BILINEAR']);

/** These take no notice of it either, except in LiteRT's kernels for bytes. */
const keepsScale = (builtin: string, dtype: DType, { isMicro }: Runtime): boolean =>
  BLENDING.has(builtin) || (builtin === 'RELU6' && (isMicro || dtype === 'int16'));

function fixedQuantization(builtin: string, dtype: DType): Quantization | undefined {
  const range = FIXED_RANGES[builtin];
  if (!range || dtype === 'int16') return range && perTensor(dtype, 2 ** -15);
  const scale = (range[1] - range[0]) / 256;
  return perTensor(dtype, scale, Number(limitsOf(dtype)[0]) - range[0] / scale);
}

/** A result may be requantised to steps that are this much finer, as 1/256 is than 1/255, and lose nothing that shows. */
const FINER = 0.99;

/** A constant in some quantisation. With `exactly`, nothing unless that holds its very numbers. */
function quantizeConstant(real: Tensor, how: Quantization, exactly: boolean): Quantized | undefined {
  const [low, high] = limitsOf(how.dtype).map(Number);
  const steps = Array.from(real.numbers(), (number) => number / how.scales[0] + how.zeros[0]);
  const stored = steps.map((step) => Math.min(Math.max(Math.round(step), low), high));
  const fits = (step: number, i: number) => (exactly ? Math.abs(step - stored[i]) < 1e-3 : !Number.isNaN(step));
  return steps.every(fits) ? new Quantized(Tensor.of(how.dtype, real.dims, stored), how) : undefined;
}

/** A single number is exact at a scale of its own. */
function quantizeNumber(real: Tensor | undefined, dtype: DType): Quantized | undefined {
  const size = real?.size === 1 ? Math.abs(Number(real.item())) : Infinity;
  const how = perTensor(dtype, Math.fround((size || 1) / 64), dtype === 'uint8' ? 128 : 0);
  return real && Number.isFinite(size) ? quantizeConstant(real, how, true) : undefined;
}

export class IntegerKernels {
  readonly #runtime: Runtime;
  readonly #inFloats: (value: Value) => Operand | undefined;
  /** A call with several results is made once for all of them. */
  readonly #calls = new Map<Call, Map<string, Quantized | undefined>>();

  constructor(runtime: Runtime, inFloats: (value: Value) => Operand | undefined) {
    this.#runtime = runtime;
    this.#inFloats = inFloats;
  }

  /** The result of a QUANTIZE, from integers alone. */
  quantized({ stored, quantization }: Quantized): Quantized | undefined {
    const [real] = stored instanceof Result && stored.call.builtin === 'QUANTIZE' ? stored.call.operands : [];
    return real && this.#stored(real, quantization);
  }

  /** The integers of a float operand: those that quantising it to `wanted` gives, or else any that are exactly it. */
  #stored(real: Operand, wanted?: Quantization): Quantized | undefined {
    const constant = constantOf(real);
    if (constant) return wanted && quantizeConstant(constant, wanted, false);
    if (real instanceof Result) {
      const known = getOrInsert(this.#calls, real.call, () => new Map());
      const first = getOrInsert(known, JSON.stringify(wanted ?? 0), () => this.#call(real.call, wanted));
      if (!first || real.index === 0) return first;
      return first.stored instanceof Result
        ? new Quantized(new Result(first.stored.call, real.index), first.quantization)
        : undefined;
    }
    if (!(real instanceof Value) || !real.producer) return undefined;
    if (real.producer.op === DequantizeLinear) {
      const how = quantizationIn(real.producer);
      const fits = how?.scales.length === 1 && takesQuantized('QUANTIZE', how.dtype, this.#runtime);
      return fits && (how.dtype !== 'int16' || how.zeros[0] === 0)
        ? this.#requantized(new Quantized(real.producer.input(0), how), wanted)
        : undefined;
    }
    // What others read too is rounded for none of them, unless it only picks elements.
    const made = this.#inFloats(real);
    const isFree = made instanceof Result && (real.users.size === 1 || KERNELS[made.call.builtin].picks);
    return isFree ? this.#stored(made, wanted) : undefined;
  }

  #requantized(x: Quantized, wanted = x.quantization): Quantized | undefined {
    if (sameQuantization(x.quantization, wanted)) return x;
    const pair = [x.dtype, wanted.dtype];
    if (pair.includes('uint8') && (pair.includes('int16') || (this.#runtime.isMicro && !pair.includes('int8'))))
      return undefined;
    return new Quantized(apply('QUANTIZE', [x], typeLike(x, wanted.dtype)), wanted);
  }

  #call(call: Call, wanted?: Quantization): Quantized | undefined {
    if (KERNELS[call.builtin].picks) return this.#picking(call, wanted);
    if (!wanted) return undefined;
    const positions = dataPositions(call);
    const reals = positions.map((position) => call.operands[position] as Operand);
    const given = reals.map((real) => this.#stored(real));
    const dtype = given.find(Boolean)?.dtype;
    const data = dtype && complete(given.map((x, i) => x ?? quantizeNumber(constantOf(reals[i]), dtype)));
    if (!data?.every((x) => x.dtype === dtype) || !dtype) return undefined;
    const [{ quantization: first }] = data;
    const forced = keepsScale(call.builtin, dtype, this.#runtime) ? first : fixedQuantization(call.builtin, dtype);
    if (forced ? wanted.scales[0] < FINER * forced.scales[0] : wanted.dtype !== dtype) return undefined;
    const integer = isProduct(call) ? inIntegers(call, data[0], this.#runtime) : call;
    const result = integer && this.#resultOf(integer, data, forced ?? wanted);
    return result && this.#requantized(result, wanted);
  }

  /** Picking commutes with quantising, so it is done in whichever quantisation the data has or the result needs. */
  #picking(call: Call, wanted?: Quantization): Quantized | undefined {
    const reals = dataPositions(call).map((position) => call.operands[position] as Operand);
    const how = wanted ?? reals.map((real) => this.#stored(real)).find(Boolean)?.quantization;
    if (!how) return undefined;
    const exact = (real: Operand) => {
      const constant = constantOf(real);
      const x = constant ? quantizeConstant(constant, how, true) : this.#stored(real);
      return x && sameQuantization(x.quantization, how) ? x : undefined;
    };
    const data = complete(reals.map((real) => (wanted ? this.#stored(real, wanted) : exact(real))));
    if (!data) return undefined;
    return isImplied(call, data) ? data[0] : this.#resultOf(call, data, how);
  }

  #resultOf(call: Call, data: readonly Quantized[], how: Quantization): Quantized | undefined {
    if (!takesQuantized(call.builtin, how.dtype, this.#runtime)) return undefined;
    const positions = dataPositions(call);
    const operands = call.operands.map((operand, i) => data[positions.indexOf(i)] ?? operand);
    const types = call.types.map(({ shape }) => tensorType(how.dtype, shape));
    return new Quantized(new Result({ ...call, operands, types }), how);
  }
}

/** Whether a call bounds its operand by a number at which the integers end anyway. */
function isImplied({ builtin }: Call, data: readonly Quantized[]): boolean {
  const side = ['MAXIMUM', 'MINIMUM'].indexOf(builtin);
  const bound = side < 0 ? undefined : constantOf(data[1].stored);
  return bound?.rank === 0 && bound.item() === limitsOf(bound.dtype)[side];
}

/** A part that a CONCATENATION of the source requantised, as it was before and as it became. */
function rescaledPart(part: Operand | undefined): { before: Quantized; after: Quantization } | undefined {
  const node = part instanceof Value ? producerOf(part, QuantizeLinear) : undefined;
  const source = node?.sources.some(({ op }) => op === 'CONCATENATION')
    ? producerOf(node.input(0), DequantizeLinear)
    : undefined;
  const before = quantizationIn(source);
  const after = quantizationIn(node);
  return source && after && before?.dtype === 'uint8' && before.scales.length === 1
    ? { before: new Quantized(source.input(0), before), after }
    : undefined;
}

/** LiteRT's CONCATENATION requantises unsigned parts itself, and rounds otherwise than QUANTIZE does. */
export function withRescaledParts({ call, dtype }: Result): Quantized | undefined {
  const parts = call.builtin === 'CONCATENATION' && dtype === 'uint8' ? call.operands.map(rescaledPart) : [];
  const how = parts.find(Boolean)?.after;
  if (!how || parts.some((part) => part && !sameQuantization(part.after, how))) return undefined;
  const operands = parts.map((part, i) => part?.before ?? new Quantized(call.operands[i] as Operand, how));
  return new Quantized(new Result({ ...call, operands, rescales: true }), how);
}
