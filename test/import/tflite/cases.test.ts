import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { modelIn } from '../../../src/api/handles.ts';
import { sourceOf } from '../../../src/base/bytes.ts';
import { TfliteFile } from '../../../src/codec/tflite/file.ts';
import { operatorsRead } from '../../../src/import/tflite/builtins/index.ts';
import { compile, load, runReference } from '../../../src/node/index.ts';
import { describeCases, fixture, readCase } from '../../support/cases.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

describeCases('tflite');

test('every operator that is read has a recorded case', () => {
  const recorded = readdirSync(fixture('tflite')).flatMap((name) => {
    const file = new TfliteFile(sourceOf(readFileSync(fixture('tflite', name, 'model.tflite'))));
    return file.model.subgraphs.flatMap(({ operators }) => operators.map((operator) => file.kindOf(operator).name));
  });
  expect(operatorsRead().filter((name) => !recorded.includes(name))).toEqual([]);
  expect(recorded.filter((name) => name.startsWith('Flex'))).not.toEqual([]);
});

test("int8 convolutions and LEAKY_RELU are nearer to the reference kernels than the interpreter's default is", async () => {
  const { path, sets } = readCase('tflite-kernels', 'leaky_network');
  const [reference, xnnpack] = sets.map((set) => set.out);
  function meanError(results) {
    const [[name, { data }]] = Object.entries(reference);
    return data.reduce((total, value, i) => total + Math.abs(results[name].data[i] - value), 0) / data.length;
  }
  // XNNPACK's LEAKY_RELU rounds once. To do the same would put us about as far off as it is.
  const model = await load(path);
  const feeds = sets[0].in;
  const inOnnxruntime = await onnxruntimeRunner(modelIn(model), {}, 'all');
  for (const results of [runReference(model, feeds), (await compile(model)).run(feeds), await inOnnxruntime(feeds)])
    expect(meanError(results)).toBeLessThan(meanError(xnnpack) / 2);
});
