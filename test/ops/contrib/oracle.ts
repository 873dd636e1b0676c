// Holds a node of onnxruntime's own to that runtime's kernel, over seeded choices of operands and attributes.
import { expect, test } from 'vitest';
import { compile, load, runReference, toOnnx } from '../../../src/api/index.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { attribute } from '../../../src/codec/onnx/schema.ts';
import { codeOf } from '../../../src/codec/onnx/tensors.ts';
import { toOutput } from '../../../src/pipelines/tensors.ts';
import { expectClose, randomSource } from '../../support/graphs.ts';
import { attributeOf, nodesOf, onnxFile, onnxGraph, parseOnnx } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const SEEDS = Number(process.env.CONTRIB_SEEDS ?? 6);

/** The choices that a case is made of. */
function chooser(seed) {
  const random = randomSource(seed);
  const int = (least, most) => least + Math.floor(random() * (most - least + 1));
  return {
    int,
    oneOf: (...choices) => choices[int(0, choices.length - 1)],
    maybe: (value) => (random() < 0.5 ? value : undefined),
    floats: (dims, least = -1, most = 1, dtype = 'float32') =>
      Tensor.generate(dtype, dims, () => least + (most - least) * random()),
    ints: (dtype, dims, least, most) => Tensor.generate(dtype, dims, () => int(least, most)),
  };
}

/** An operand that is fed. Each of `names` makes the size of that axis a symbol. Other operands are constants. */
export const fed = (tensor, ...names) => tensor && { tensor, names };

/** An attribute of one float or of several, though they be whole. */
export const float = (value) => (value === undefined ? undefined : { float: value });

function fileOf(type, { inputs, attrs = {}, results = [1], domain = 'com.microsoft', version = 1 }, nodes) {
  const names = inputs.map((input, i) => (input ? `x${i}` : ''));
  const feeds = inputs.flatMap((input, i) => (input?.tensor ? [{ ...input, name: names[i] }] : []));
  const ports = feeds.map(
    ({ name, tensor, names }) => `${name}: ${tensor.dtype}[${tensor.dims.map((size, axis) => names[axis] || size)}]`,
  );
  const constants = inputs.flatMap((input, i) => (input instanceof Tensor ? [[names[i], input]] : []));
  const output = results.slice(0, results.findLastIndex(Boolean) + 1).map((isWanted, i) => (isWanted ? `y${i}` : ''));
  const stated = Object.entries(attrs).filter(([, value]) => value !== undefined);
  const encoded = stated.map(([name, value]) =>
    value.float === undefined
      ? attributeOf([name, value])
      : attribute(name, Array.isArray(value.float) ? 'floats' : 'f', value.float),
  );
  const node = { op_type: type, domain, input: names, output, attribute: encoded };
  const graph = onnxGraph(ports.join(';'), nodes ?? [node], '', Object.fromEntries(constants));
  const typeOf = (result) => (typeof result === 'string' ? { tensor_type: { elem_type: codeOf(result) } } : undefined);
  graph.output = output.flatMap((name, i) => (name ? { name, type: typeOf(results[i]) } : []));
  return {
    bytes: onnxFile(graph, { opset: 21, ir_version: 10, domains: { [domain || 'com.microsoft']: version } }),
    feeds: Object.fromEntries(feeds.map(({ name, tensor }) => [name, toOutput(tensor)])),
    label: `${type}(${ports.join(', ')}; ${names}) ${JSON.stringify(attrs)}`,
  };
}

function withoutShapes(bytes) {
  const { graph, ...model } = parseOnnx(bytes);
  for (const { type } of graph.input) type.tensor_type.shape = undefined;
  return onnxFile(graph, model);
}

async function check(type, description) {
  const { bytes, feeds, label } = fileOf(type, description);
  const inOnnxruntime = async (file) => (await onnxruntimeRunner(file))(feeds);
  const expected = await inOnnxruntime(description.like ? fileOf(type, description, description.like).bytes : bytes);
  const model = await load(bytes);
  expect(model.notices, label).toEqual([]);
  const kept = await toOnnx(model);
  const standard = await toOnnx(model, { standardOps: true });
  expect(type in kept.report.operators).toBe(description.domain !== '');
  expect(nodesOf(parseOnnx(standard.bytes).graph).filter(({ domain }) => domain)).toEqual([]);
  const specified = (name, tensor) => ({
    ...tensor,
    data: tensor.data.map((value, i) => (description.isUnspecified?.(name, i, value) ? 0 : value)),
  });
  const forms = {
    interpreted: async () => runReference(model, feeds),
    unranked: async () => runReference(await load(withoutShapes(bytes)), feeds),
    compiled: async () => (await compile(model)).run(feeds),
    kept: async () => (description.like ? runReference(await load(kept.bytes), feeds) : inOnnxruntime(kept.bytes)),
    standard: () => inOnnxruntime(standard.bytes),
  };
  for (const [form, compute] of Object.entries(forms)) {
    const results = await compute();
    for (const [name, want] of Object.entries(expected))
      expectClose(specified(name, results[name]), specified(name, want), {
        ...description.tolerance,
        label: `${form} ${name} of ${label}`,
      });
  }
}

/**
 * `describe` makes a case from its choices: `{ inputs, attrs, results, tolerance }`. `results` says which
 * are wanted, by their type where onnxruntime cannot infer it. Where onnxruntime has a kernel only
 * for GPUs, `like` has the nodes that its optimiser would have fused, from `x0`, `x1` and so on to `y0`.
 */
export function testOperator(type, describe, times = 1) {
  for (let seed = 1; seed <= Math.ceil(SEEDS * times); seed++)
    test(`${type}, seed ${seed}`, () => check(type, describe(chooser(seed))));
}

export const HALF = { rtol: 4e-3, atol: 4e-3 };

/** For a window of two axes. */
export const windowChoices = ({ oneOf }) => ({
  ...oneOf({}, { pads: [1, 0, 1, 1] }, { auto_pad: 'SAME_UPPER' }, { auto_pad: 'SAME_LOWER' }, { auto_pad: 'VALID' }),
  ...oneOf({}, { strides: [2, 1] }),
});
