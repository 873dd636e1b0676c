// Each fault that is laid to onnxruntime is still there, and unspool does not share it.
import { afterAll, describe, expect, test } from 'vitest';
import { ENGINES } from './forms.mjs';
import { encodeGraph } from './graph/encode.mjs';
import { typesIn } from './graph/graph.mjs';
import { printTensor } from './graph/text.mjs';
import { graphOfExample } from './oracle/examples.mjs';
import { FAULTS } from './oracle/faults.mjs';
import { isPortable, runAll } from './oracle/onnxruntime.mjs';
import { Sandbox } from './sandbox.mjs';

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

describe.each(FAULTS)('$reason', (fault) => {
  const graph = graphOfExample(fault);

  test('is left out of what is judged', async () => {
    expect(await sandbox.call('check', graph, [])).toEqual({ unjudged: fault.reason });
  });

  test.skipIf(fault.isErratic)('is still so', async () => {
    const { value } = await sandbox.call('runSource', graph);
    expect(value && printTensor(value[0][0])).not.toBe(fault.right);
  });

  test('is not so in unspool', async () => {
    const compiles = typesIn(graph).every(isPortable);
    for (const kind of compiles ? ['imported', 'compiled'] : ['imported']) {
      const [[result]] = await runAll(await ENGINES[kind](encodeGraph(graph), {}, graph), graph);
      expect(printTensor(result), kind).toBe(fault.right);
    }
  });
});
