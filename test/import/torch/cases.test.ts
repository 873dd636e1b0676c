import { expect, test } from 'vitest';
import { compile, load, runReference, toOnnx } from '../../../src/node/index.ts';
import { describeCases, expectCaseResults } from '../../support/cases.ts';
import { archivesOf, scriptOf } from './support.ts';

describeCases('pytorch');

test.each(archivesOf('pytorch-compiled'))(
  '$name/$file, where ONNX leaves the result to its runtime',
  async (recorded) => {
    const model = await load(recorded.path, recorded.options);
    const compiled = await compile(model);
    await expectCaseResults(recorded, (feeds) => runReference(model, feeds));
    await expectCaseResults(recorded, (feeds) => compiled.run(feeds));
  },
);

test('layers of attention that share a mask share the work on it', async () => {
  const attend = (x) => `torch.scaled_dot_product_attention(${x}, ${x}, ${x}, mask)`;
  const script = scriptOf(['mask = torch.gt(x, 0)', `y = ${attend('x')}`, `return ${attend('y')}`]);
  const { report } = await toOnnx(await load(script, { shapes: { x: [1, 1, 2, 2] } }));
  expect(report.operators).toMatchObject({ Softmax: 2, ReduceMax: 1 });
});
