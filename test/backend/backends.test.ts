// What a new target builds on: kernels as values, a machine's capabilities, and what a back end accepts.

import { describe, expect, test } from 'vitest';
import { cBackend } from '../../src/backend/c/backend.ts';
import { wasmBackend } from '../../src/backend/wasm/backend.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { GraphLowering } from '../../src/compile/fuse/graph-lowering.ts';
import { viewOf } from '../../src/compile/fuse/lazy.ts';
import { LEGALIZED_OPS } from '../../src/compile/legalize/operators.ts';
import { Header } from '../../src/compile/memory/header.ts';
import { verifyProgram } from '../../src/compile/program.ts';
import * as dim from '../../src/dim/index.ts';
import { parseGraph } from '../../src/ir/parse.ts';
import { printGraph } from '../../src/ir/print.ts';
import { everyStatement, expressionsOf } from '../../src/loop-ir/code.ts';
import { loadsOf, nodesOf } from '../../src/loop-ir/transform.ts';
import { Sigmoid } from '../../src/ops/index.ts';
import { build } from '../../src/pipelines/compile.ts';
import { modelFrom } from '../compile/support.ts';
import { buildDriver } from '../support/c-driver.mjs';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { describeWithCompiler } from './native/support.ts';

const wasm = wasmBackend({});
const legalized = (model, backend = wasm) => build(model, { ...backend, emit: (_, { graph }) => graph }, {});

describe('the fuser gives', () => {
  /** For a target that writes no code, and takes every product in one form. */
  function fuse(params, nodes, form = 'tiled') {
    const graph = legalized(modelFrom(params, nodes));
    const kernels = [];
    const scheduler = { formOf: () => form, schedule: (kernel) => kernels.push(kernel) };
    const lowering = new GraphLowering(wasm.machine, new Header(), new Set(), () => scheduler);
    const inputs = graph.params.map(({ dtype, shape }) => viewOf(lowering.allocate(dtype, shape), shape));
    const [result] = lowering.region(graph, inputs);
    lowering.fuser.write(result, lowering.allocate(result.dtype, result.shape));
    expect(lowering.code.statements).toEqual([]);
    return kernels;
  }
  const axesOf = ({ kind, axes }) => `${kind}: ${axes.map(({ role, extent }) => `${role} ${extent}`).join(', ')}`;
  const stridesOf = ({ index }, { axes }) => axes.map(({ counter }) => dim.slopeOf(index, counter));
  const LAYER = ['%x: float32[8, 32]', '%p = MatMul(%x, random[32, 16]) %b = Add(%p, random[16]) Relu(%b)'];

  test('a map, with the moves before it in its indices', () => {
    const [map, ...others] = fuse('%x: float32[3, 5]', '%t = Transpose(%x) Neg(%t)');
    expect([map, ...others].map(axesOf)).toEqual(['map: parallel 5, parallel 3']);
    expect(stridesOf(loadsOf(map.epilogue.value)[0], map)).toEqual([1, 5]);
    expect(stridesOf(map.epilogue.target, map)).toEqual([3, 1]);
  });

  test('a product, with its factors as views and what follows as its epilogue', () => {
    const [product, ...others] = fuse(...LAYER);
    const { expression, epilogue } = product;
    expect([product, ...others].map(axesOf)).toEqual(['product: row 8, column 16, reduce 32']);
    expect(expression).toMatchObject({ left: { strides: [32, 1] }, right: { strides: [16, 1] } });
    expect(nodesOf(epilogue.value)).toContain(epilogue.accumulator);
    expect(stridesOf(loadsOf(epilogue.value)[0], product)).toEqual([0, 1, 0]);
    expect(stridesOf(epilogue.target, product)).toEqual([16, 1, 0]);
  });

  test('a reduction, for a product that the target will not tile', () => {
    expect(fuse(...LAYER, 'dots').map(axesOf)).toEqual(['reduce: parallel 8, parallel 16, reduce 32']);
  });
});

describeWithCompiler('a machine with one capability', () => {
  const inAnyNode = (holds) => (statement) => nodesOf(...expressionsOf(statement)).some(holds);
  const IS_USED = {
    maskedAccess: inAnyNode(({ active }) => active !== undefined),
    stridedAccess: inAnyNode(({ stride }) => stride !== undefined),
    laneSwaps: inAnyNode(({ op }) => op === 'swap'),
  };
  const capabilities = Object.keys(IS_USED);

  test.each(capabilities)('%s uses it and no other, and agrees with onnxruntime', async (capability) => {
    const model = modelFrom(
      '%x: float32[N, 6], %bytes: int8[N, 6], %ids: int64[2]',
      `%table = Constant(value=random[21, 6]) %w = Transpose(%table) %p = MatMul(%x, %w) %rows = Gather(%table, %ids)
       %top = ReduceMax(%p, [1]) %turned = Transpose(%p) %t = Tanh(%turned)
       %narrow = Cast(%p, to="int8") %wide = Cast(%bytes, to="float32")
       return %top, %t, %narrow, %wide, %rows`,
    );
    const c = cBackend({});
    const machine = { ...c.machine, ...Object.fromEntries(capabilities.map((name) => [name, name === capability])) };
    const emit = (program, primitives) => ({ program, files: c.emit(program, primitives) });
    const { program, files } = build(model, { ...c, machine, emit }, {});
    verifyProgram(program);
    expect(capabilities.filter((name) => everyStatement(program.run).some(IS_USED[name]))).toEqual([capability]);

    const bytes = Tensor.generate('int8', [11, 6], (i) => 3 * i - 100);
    const feeds = feedsOf(model, argumentsFor(model.graph, { N: 11 }, { bytes }));
    const [{ outputs }] = buildDriver(files, scratchFolder()(), {})([Object.values(feeds)]);
    const expected = await (await onnxruntimeRunner(model, { optimize: false }))(feeds);
    for (const [i, want] of Object.values(expected).entries()) expectClose(outputs[i], want, { label: `output ${i}` });
  });
});

describe('legalisation', () => {
  test('names a type that the back end cannot hold', () => {
    const backend = { ...wasm, accepts: (dtype, op) => dtype !== 'float64' && wasm.accepts(dtype, op) };
    expect(() => legalized(modelFrom('%x: float64[4]', 'Neg(%x)'), backend)).toThrow(/cannot hold float64/);
  });

  test('widens halves only for a back end that cannot compute in them', () => {
    const model = modelFrom('%x: float16[4]', 'Sigmoid(%x)');
    const typeFor = (backend) =>
      legalized(model, backend)
        .nodes()
        .find(({ op }) => op === Sigmoid).output.dtype;
    expect(typeFor(wasm)).toBe('float32');
    expect(typeFor({ ...wasm, accepts: () => true })).toBe('float16');
  });

  const ones = (...dims) => `uint8[${dims}]{${Array(dims.reduce((a, b) => a * b)).fill(1)}}`;
  test.each([
    ['WideningMatMul', '%x: uint8[N, 16]', `MatMulInteger(%x, ${ones(16, 3)})`],
    ['WideningConv', '%x: uint8[1, 16, T]', `ConvInteger(%x, ${ones(3, 16, 2)}, pads=[1, 0], strides=[2])`],
    ['RoundToHalf', '%x: float32[N]', '%h = Cast(%x, to="float16") Cast(%h, to="float32")'],
    ['ExactPow', '%x: float32[N]', '%p = Pow(%x, %x) Floor(%p)'],
  ])('writes %s, which prints and parses back', (name, params, nodes) => {
    const text = printGraph(legalized(modelFrom(params, nodes)));
    expect(text).toContain(`${name}(`);
    expect(printGraph(parseGraph(text, LEGALIZED_OPS))).toBe(text);
  });
});
