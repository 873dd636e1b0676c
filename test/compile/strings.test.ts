// Strings in compiled code. What each operator computes is held to its framework elsewhere.
import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { toModule } from '../../src/node/compile.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { runReference } from '../../src/pipelines/reference.ts';
import { scratchFolder } from '../support/onnx.ts';
import { modelFrom } from './support.ts';

const strings = (...data) => ({ type: 'string', data, dims: [data.length] });

const model = modelFrom(
  '%s: string[N]',
  `%parts, %counts = StringSplit(%s, delimiter=",")
   %first = Gather(%parts, int64[]{0}, axis=1)
   %number = Cast(%first, to="int64")
   %back = Cast(%number, to="string")
   %real = Cast(%first, to="float32")
   %shown = Cast(%real, to="string")
   %hash = StringHash(%s)
   %digits = Cast(%hash, to="string")
   %same = Equal(%back, %first)
   return %parts, %number, %shown, %digits, %same`,
);
const feeds = { s: strings('-9007199254740993,é𝄞,', '2.5', '7,,\ufeff') };

describe.each([[{}], [{ threads: 2 }], [{ target: 'native' }]])('a module with %j', (options) => {
  test('takes and gives strings, and goes on after a call that failed', async () => {
    const at = scratchFolder();
    for (const [name, content] of await toModule(model, options)) writeFileSync(at(name), content);
    const loaded = await (await import(at('model.mjs'))).load();
    expect(loaded.inputs).toEqual([{ name: 's', type: 'string', dims: ['N'] }]);
    expect(loaded.run(feeds)).toEqual(runReference(model, feeds));
    expect(() => loaded.run({ s: strings('one') })).toThrow("'one' is not a number");
    expect(loaded.run(feeds)).toEqual(runReference(model, feeds));
    loaded.dispose();
  });
});

test("it checks its feeds, and fills the caller's arrays", async () => {
  const runner = await compile(modelFrom('%s: string[N]', 'StringConcat(%s, string[]{"!"})'));
  expect(() => runner.run({ s: strings(3) })).toThrow(/'s' must hold strings/);
  expect(() => runner.run({ s: { data: Int32Array.of(1), dims: [1] } })).toThrow(/'s' must be string/);
  const targets = { y0: strings('', '') };
  expect(runner.run({ s: strings('a', '\ud800') }, targets)).toBe(targets);
  expect(targets.y0.data).toEqual(['a!', '\ufffd!']);
  expect(runner.outputShapes({ s: strings('a') })).toEqual({ y0: [1] });
  expect(() => runner.run({ s: strings('a') }, targets)).toThrow(/'y0' must be/);
});

test("the command's tensors, which hold bytes, are not encoded again", async () => {
  const runner = await compile(modelFrom('%s: string[N]', 'StringLength(%s)'));
  expect([...runner.run({ s: Tensor.vector('string', ['\xc3\xa9', '\xff']) }).y0.data]).toEqual([2, 1]);
});

test('a module holds only the functions on strings that it calls', async () => {
  const filesOf = (params, body) => toModule(modelFrom(params, body));
  const labels = await filesOf('%i: int64[N]', 'Gather(string[2]{"no", "yes"}, %i)');
  expect(labels.get('model.d.mts')).toContain('Tensor<"string", string[], [number]>');
  expect(labels.get('model.mjs')).toContain('decodeURIComponent');
  expect(labels.get('model.mjs')).not.toContain('RegExp');
  expect((await filesOf('%x: float32[N]', 'Relu(%x)')).get('model.mjs')).not.toContain('decodeURIComponent');
});

test('C has no strings', async () => {
  await expect(toModule(model, { target: 'c' })).rejects.toThrow(/cannot hold strings in C/);
});
