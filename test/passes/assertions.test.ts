// An assertion outlives every rewrite of the loop or branch that holds it, and is checked once.
import { describe, expect, test } from 'vitest';
import { compile, load, runReference, toOnnx } from '../../src/node/index.ts';
import { simplify } from '../../src/passes/simplify/index.ts';
import { transform } from '../../src/pipelines/pipeline.ts';
import { modelOf, opsOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

const check = (x) => `%ok = Less(${x}, float32[]{5})\n Assert(%ok, message="too large")`;
const FIRST = '%first = Gather(%x, int64[]{0})\n %on = Greater(%first, float32[]{0})';

const BODIES = {
  'a branch with no result': `${FIRST}
    If(%on, %first) (%a: float32[]) { ${check('%a')}\n return } (%a: float32[]) { return }
    return %x`,
  'a branch whose result is forwarded': `${FIRST}
    %y = If(%on, %first, %x) (%a: float32[], %b: float32[3]) { ${check('%a')}\n return %b }
      (%a: float32[], %b: float32[3]) { return %b }
    return %y`,
  'a branch whose result is empty': `${FIRST}
    %none = If(%on, %first) (%a: float32[]) { ${check('%a')}\n return float32[0]{} } (%a: float32[]) { %e = Expand(%a, [0]) return %e }
    %y = Concat(%x, %none, axis=0)
    return %y`,
  'a Scan whose result is forwarded': `%y = Scan(%x, states=0, sliced=1) (%a: float32[]) { ${check('%a')}\n return %a }
    return %y`,
  'a While whose count is known': `%n = While(int64[]{3}, bool[]{1}, int64[]{0}, %x, states=1)
      (%i: int64[], %k: int64[], %b: float32[3]) {
      %a = Gather(%b, %i)\n ${check('%a')}
      %next = Add(%k, int64[]{1})
      return bool[]{1}, %next
    }
    %y = Slice(%x, int64[1]{0}, int64[1]{3})
    return %y`,
  'a branch that is the same at each step': `${FIRST}
    %y = Scan(%x, %on, %first, states=0, sliced=1) (%row: float32[], %c: bool[], %f: float32[]) {
      %one = If(%c, %f) (%a: float32[]) { ${check('%a')}\n %r = Sign(%a)\n return %r } (%a: float32[]) { return %a }
      %product = Mul(%row, %one)
      return %product
    }
    return %y`,
};

const feed = (...data) => ({ x: { type: 'float32', data: Float32Array.from(data), dims: [3] } });

describe.each(Object.entries(BODIES))('in %s', (_, body) => {
  const model = modelOf(`(%x: float32[3]) { ${body} }`);

  test('it stays, once', () => {
    const simplified = transform(model, [simplify], { rewrites: { verifyEach: true } });
    expect(opsOf(simplified.graph).filter((op) => op === 'Assert')).toHaveLength(1);
  });

  test('every form checks it', async () => {
    const { bytes } = await toOnnx(model);
    const reread = await load(bytes);
    const runs = [
      (await compile(model)).run,
      await onnxruntimeRunner(bytes),
      (feeds) => runReference(reread, feeds),
    ].map((run) => async (feeds) => run(feeds));
    for (const run of runs) {
      expect([...(await run(feed(1, 2, 3))).y0.data]).toEqual([1, 2, 3]);
      await expect(run(feed(7, 2, 3))).rejects.toThrow(/too large/);
    }
  });
});

test('an assertion that holds is folded away, with the loop around it', () => {
  const model = modelOf(`(%x: float32[3]) {
    %y = Scan(float32[2]{1, 2}, states=0, sliced=1) (%a: float32[]) { ${check('%a')}\n %r = Neg(%a)\n return %r }
    return %y
  }`);
  expect(opsOf(transform(model, [simplify]).graph)).toEqual([]);
});
