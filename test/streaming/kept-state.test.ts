// A model that keeps state gives what its framework gave, call after call.
import { readdirSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { bench, compareModels, compile, load, runReference, toModule, toOnnx, verify } from '../../src/node/index.ts';
import { withKeptState } from '../../src/passes/streaming/state-ports.ts';
import { writeAll } from '../support/c-driver.mjs';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { modelOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

const namesOf = (ports) => ports.map(({ name }) => name);

describe.each(readdirSync(fixture('stateful')))('%s', (name) => {
  const recorded = readCase('stateful', name);
  const first = { ...recorded, sets: [recorded.sets[0], recorded.sets[0]] };
  const open = (options) => load(recorded.path, { ...recorded.options, ...options });

  test('a module keeps it, shows only its own ports, and starts again on reset', async () => {
    const at = scratchFolder();
    writeAll(at(), await toModule(await open()));
    const model = await (await import(pathToFileURL(at('model.mjs')))).load();
    expect([model.inputs, model.outputs].map(namesOf)).toEqual(
      [recorded.sets[0].in, recorded.sets[0].out].map(Object.keys),
    );
    await expectCaseResults(recorded, (feeds) => model.run(feeds));
    model.reset();
    await expectCaseResults(recorded, (feeds) => model.run(feeds));
  });

  test("runs into the caller's tensors move it on, and refused ones do not", async () => {
    const model = await compile(await open());
    await expectCaseResults(recorded, (feeds) => {
      expect(() => model.run({})).toThrow(/is missing/);
      expect(() => model.run(feeds, {})).toThrow(/the tensor for the output/);
      const { y: dims } = model.outputShapes(feeds);
      return model.run(feeds, { y: { type: 'float32', data: new Float32Array(dims[0] * dims[1]), dims } });
    });
  });

  test('the interpreter takes it back as inputs', async () => {
    const model = await open();
    let state = {};
    await expectCaseResults(recorded, (feeds) => {
      const results = runReference(model, { ...feeds, ...state });
      state = Object.fromEntries(
        Object.entries(results).flatMap(([port, tensor]) =>
          port.startsWith('state_out.') ? [[port.replace('out', 'in'), tensor]] : [],
        ),
      );
      return results;
    });
  });

  test("the ONNX needs only the model's own inputs, and keeps state again when it is read", async () => {
    const { bytes, report } = await toOnnx(await open());
    expect(namesOf(report.inputs).slice(0, 2)).toEqual([...Object.keys(recorded.sets[0].in), 'state_in.0']);
    await expectCaseResults(first, await onnxruntimeRunner(bytes));
    const again = await compile(await load((await toOnnx(await load(bytes))).bytes));
    await expectCaseResults(recorded, (feeds) => again.run(feeds));
  });

  test('under resetState every call is the first', async () => {
    const model = await compile(await open({ resetState: true }));
    await expectCaseResults(first, (feeds) => model.run(feeds));
  });

  test('it is timed, and the error of its rounded weights is measured', async () => {
    const model = await open();
    const { inputs, profile } = await bench(model, { seconds: 0.001 });
    expect(Object.keys(inputs)).toEqual(Object.keys(recorded.sets[0].in));
    expect(profile).not.toEqual([]);
    const reports = [];
    await toModule(model, { storeWeights: 'int8', onStorage: (report) => reports.push(report) });
    expect(namesOf(reports[0].outputs)).toEqual(Object.keys(recorded.sets[0].out));
  });

  test('its stream is compared with it push after push', async () => {
    const { checks } = await compareModels(await open(), await compile(await open({ stream: true })));
    expect(checks).toMatchObject([{ stage: 'module', status: 'passed' }]);
  });

  test('the loaded model shows only its own ports', async () => {
    const model = await open();
    expect([model.inputs, model.outputs].map(namesOf)).toEqual(
      [recorded.sets[0].in, recorded.sets[0].out].map(Object.keys),
    );
  });

  test('its stream is compared with another file that keeps state', async () => {
    const other = await load((await toOnnx(await open())).bytes);
    const { checks } = await compareModels(await open({ stream: true }), other);
    expect(checks).toMatchObject([{ stage: 'other', status: 'passed' }]);
  });

  test('a cut cannot take the name of a state', async () => {
    const { bytes } = await toOnnx(await open());
    await expect(load(bytes, { outputs: ['y', 'state_out.0'] })).rejects.toThrow(/needs the name 'state_out.0'/);
  });

  test('verify checks that the compiled model carries it on', async () => {
    const { passed, checks } = await verify(await open(), {
      feeds: recorded.sets[0].in,
      expected: recorded.sets[0].out,
    });
    expect(passed).toBe(true);
    expect(checks).toContainEqual(expect.objectContaining({ stage: 'compiled calls', status: 'passed' }));
  });
});

/** A running sum along time, which keeps its total. Under `leak` the total that it keeps decays. */
async function runningSum(time, { leak = 1, ...options } = {}) {
  const model = modelOf(`(%x: float32[1, ${time}, 2], %total: float32[1, 1, 2]) {
    %sums = CumSum(%x, int64[]{1})
    %y = Add(%sums, %total)
    %sum = ReduceSum(%x, [1])
    %next = Add(%sum, %total)
    %kept = Mul(%next, ${leak})
    return %y, %kept
  }`);
  const own = { ...model, inputs: [{ name: 'x' }], outputs: [{ name: 'y' }] };
  const { bytes } = await toOnnx(withKeptState(own, [{ initial: Tensor.of('float32', [1, 1, 2], [1, 2]) }]));
  return load(bytes, options);
}

describe.each([3, 'T'])('a stream of a model that keeps state, whose time is %s,', (time) => {
  const streamed = () => runningSum(time, { stream: true, timeAxes: { x: 1 } });

  test('is verified over several pushes', async () => {
    const { checks } = await verify(await streamed());
    for (const stage of ['streamed', 'compiled stream'])
      expect(checks).toContainEqual(expect.objectContaining({ stage, status: 'passed' }));
  });

  test.each([
    [1, true],
    [0.5, false],
  ])('is compared with one that keeps %d of its state', async (leak, passed) => {
    expect(await compareModels(await streamed(), await runningSum(time, { leak }))).toMatchObject({ passed });
    const module = await compile(await runningSum(time, { leak, stream: true, timeAxes: { x: 1 } }));
    expect(await compareModels(await streamed(), module)).toMatchObject({ passed });
  });
});
