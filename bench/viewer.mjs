// Times the viewer in Chromium on graphs of 5,000 nodes. The figures are the main thread's CPU time, in milliseconds.
// usage: npm run build && npm run script -- bench/viewer.mjs

import { launchChromium } from '../scripts/chromium.mjs';
import { describeGraph } from '../src/analysis/diagram/describe.ts';
import { formatTable } from '../src/cli/terminal.ts';
import { parseGraph } from '../src/ir/parse.ts';
import { toHtml } from '../src/node/index.ts';
import { OPS } from '../src/ops/registry.ts';

const [NODES, FRAMES] = [5000, 30];

/** What each node reads. */
const SHAPES = {
  chain: (i) => [i - 1],
  residual: (i) => (i % 5 === 0 ? [i - 1, i - 5] : [i - 1]),
  'long skips': (i) => (i > NODES / 2 ? [i - 1, NODES - i] : [i - 1]),
  wide: (i) => [Math.max(i - 100, 0), Math.max(i - 100 - (i % 7), 0)],
};

function diagramOf(reads) {
  const nodes = Array.from({ length: NODES }, (_, i) => {
    const operands = reads(i + 1).map((n) => `%v${n}`);
    return `%v${i + 1} = ${operands.length > 1 ? 'Add' : 'Tanh'}(${operands.join(', ')})`;
  });
  const graph = parseGraph(`(%v0: float32[N, 8]) {\n${nodes.join('\n')}\nreturn %v${NODES}\n}`, OPS);
  const model = { graph, inputs: [{ name: 'x' }], outputs: [{ name: 'y' }] };
  return { title: 'bench', format: 'text', graphs: [describeGraph('Imported', model, [])], obstacles: [] };
}

const browser = await launchChromium();
const rows = [['graph', 'open', 'search', 'frame, near', 'fit', 'frame, far']];
for (const [name, reads] of Object.entries(SHAPES)) {
  const html = await toHtml(diagramOf(reads));
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const spent = async () =>
    1000 * (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration').value;
  async function cost(act, times = 1) {
    const before = await spent();
    for (let i = 0; i < times; i++) {
      await act(i);
      await page.evaluate(() => new Promise(requestAnimationFrame));
    }
    return (((await spent()) - before) / times).toFixed(1);
  }
  const row = [name, await cost(() => page.setContent(html))];
  await page.getByRole('searchbox').focus();
  row.push(await cost(() => page.keyboard.press('a')));
  await page.keyboard.press('Escape');
  row.push(await cost(() => page.keyboard.press('Shift+ArrowDown'), FRAMES));
  row.push(await cost(() => page.keyboard.press('0')));
  row.push(await cost((i) => page.keyboard.press(i % 2 ? '-' : '+'), FRAMES));
  rows.push(row);
  await page.close();
}
await browser.close();
console.log(formatTable(rows, '').join('\n'));
