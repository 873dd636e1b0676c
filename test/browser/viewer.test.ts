// The files that `view` writes, opened from disk.
import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { load, toDiagram, toHtml, toSvg } from '../../src/node/index.ts';
import { diagramOf, MARKUP, modelNamed, stackedLoops, unrolledModel } from '../analysis/diagram/support.ts';
import { fixture } from '../support/cases.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { openUrl, PHONE, soon } from './support.ts';

function openFile(name, text, device = {}) {
  const path = scratchFolder()(name);
  writeFileSync(path, text);
  return openUrl(pathToFileURL(path).href, undefined, device);
}

const show = async (diagram, device = {}) => openFile('page.html', await toHtml(diagram), device);
const dates = toDiagram(await load('examples/dates/saved_model'));
const selection = (page) => page.locator('.panel h2').textContent();
const transform = (page) => page.locator('.world').getAttribute('transform');

test('the keyboard alone searches, follows wires, and opens and closes a loop', async () => {
  const page = await show(dates);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press('Tab', 'Enter', 'ArrowDown');
  expect(await page.locator('[aria-pressed=true]').textContent()).toMatch(/^Imported/);
  expect(await selection(page)).toBe('text');

  await press('/');
  await page.keyboard.type('backward_lstm/while');
  expect(await page.locator('.search output').textContent()).toMatch(/^\d+ found$/);
  for (let tries = 0; tries < 10 && (await selection(page)) !== 'While'; tries++) await press('Enter');
  await press('Escape', 'Enter');
  await soon(() => page.locator('.box.open').count()).toBe(1);
  await press('ArrowDown');
  expect(await selection(page)).toMatch(/^(state|captured) \d$/);
  await press('ArrowUp');
  expect(await selection(page)).toBe('While');
  await press('Enter');
  await soon(() => page.locator('.box.open').count()).toBe(0);

  await press('End');
  const last = await selection(page);
  await press('ArrowUp');
  expect(await page.locator('.panel').textContent()).toContain(`to ${last}`);
  await press('0');
  await soon(() => page.locator('.distant').count()).toBe(1);
});

test('the pointer selects, pans and zooms, and a node is marked in the other graph', async () => {
  const page = await show(dates);
  await page.getByRole('searchbox').fill('hidden nowhere');
  expect(await page.locator('.search output').textContent()).toBe('0 found');
  await page.locator('.panel').getByRole('button', { name: 'LSTM' }).click();
  expect(await page.locator('.panel figure').count()).toBe(3);
  await page.locator('.box.shape', { hasText: 'GatherV2' }).click();
  expect(await selection(page)).toBe('Gather');

  const before = await transform(page);
  await page.mouse.move(100, 400);
  await page.mouse.down();
  await page.mouse.move(140, 300);
  await page.mouse.up();
  await soon(() => transform(page)).not.toBe(before);
  expect(await selection(page)).toBe('Gather');
  await page.getByRole('button', { name: 'Zoom in' }).click();
  await soon(() => transform(page)).toMatch(/scale\(1\.4\)/);

  await page.getByRole('button', { name: 'Both' }).click();
  const imported = page.locator('.pane').first();
  expect(await imported.locator('.halos path').getAttribute('d')).toMatch(/^M/);
  await imported.locator('.box', { hasText: 'GatherV2' }).first().waitFor();
});

test('the nodes that block a model are marked, and lead to their reasons', async () => {
  const page = await show(toDiagram(await load(fixture('refused.tflite'), { keepBlocked: true })));
  await page.locator('.box.blocked', { hasText: 'SecretSauce' }).click();
  expect(await page.locator('.panel .problem').textContent()).toMatch(/the custom operator SecretSauce/);
});

test('of 5,000 nodes, only those in sight are elements', async () => {
  const page = await show(await diagramOf(unrolledModel(1000), { optimize: false }));
  const elements = () => page.locator('.drawing *').count();
  await page.getByRole('searchbox').fill('h777');
  await page.keyboard.press('Enter');
  await page.locator('.box', { hasText: 'h777' }).waitFor();
  expect(await elements()).toBeLessThan(400);
  await page.getByRole('button', { name: 'Fit' }).click();
  await page.locator('.distant').waitFor();
  expect(await elements()).toBeLessThan(50);
});

test("a model's names stay text, in the page and in the SVG", async () => {
  const diagram = { ...(await diagramOf(modelNamed(MARKUP))), title: MARKUP };
  const page = await show(diagram);
  expect(await page.locator('.panel').textContent()).toContain(`float32[${MARKUP}, 3]`);
  await page.locator('.pane').focus();
  for (const name of ['x', 'first', 'second', 'y']) {
    await page.keyboard.press('ArrowDown');
    expect(await page.locator('.panel header').textContent()).toContain(name + MARKUP);
    expect(await page.locator('img').count()).toBe(0);
  }
  expect(await page.title()).toBe(MARKUP);

  const picture = await openFile('graph.svg', toSvg(diagram));
  const { tags, text } = await picture.evaluate(() => ({
    tags: [...new Set([...document.querySelectorAll('*')].map(({ tagName }) => tagName))].sort(),
    text: document.documentElement.textContent,
  }));
  expect(tags).toEqual(['circle', 'g', 'path', 'rect', 'style', 'svg', 'text', 'title']);
  expect(text).toContain(`second${MARKUP}`);
});

const box = (page, text) => page.locator('.box', { hasText: text });
const tab = (page, name) => page.locator('.tabs').getByRole('button', { name });
/** After the pane has been painted. */
async function placeOf(locator) {
  await locator.page().evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  const { x, y, width, height } = await locator.boundingBox();
  return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
}

async function find(page, text) {
  await page.getByRole('searchbox').fill(text);
  await page.keyboard.press('Enter');
}

/** A branch that is far wider and taller than the screen. */
function wideBranch() {
  const names = Array.from({ length: 40 }, (_, i) => `t${i}`);
  const branch = (op) =>
    onnxGraph('', [...names.map((name) => `${name} = ${op}(x)`), `s = Concat(${names.join(', ')})`], 's');
  const [then_branch, else_branch] = ['Tanh', 'Exp'].map(branch);
  for (const { node } of [then_branch, else_branch]) node.at(-1).attribute = [{ name: 'axis', type: 2, i: 0n }];
  const graph = onnxGraph('x: float32[2]; c: bool[]', ['y = If(c)'], 'y');
  const attribute = Object.entries({ then_branch, else_branch }).map(([name, g]) => ({ name, type: 5, g }));
  graph.node = [{ ...graph.node[0], name: 'choice', attribute }];
  return diagramOf(onnxFile(graph), { optimize: false });
}

test('of layers that call one function, the one that is selected is marked', async () => {
  const page = await show(await diagramOf(stackedLoops()));
  await tab(page, 'Both').click();
  await page.locator('.pane').last().locator('.box.control', { hasText: 'lstm_2/' }).click();
  expect(await page.locator('.panel header').textContent()).toContain('model/lstm_2/PartitionedCall/while');
  const imported = page.locator('.pane').first();
  const loop = await imported.locator('.box.control', { hasText: 'lstm_2/' }).boundingBox();
  const earlier = await imported.locator('.box.control', { hasText: 'lstm_1/' }).boundingBox();
  const marks = await imported.locator('.halos path').boundingBox();
  expect(marks.y).toBeLessThan(loop.y + loop.height);
  expect(marks.y).toBeGreaterThan(earlier.y + earlier.height / 2);
});

test('a wide branch keeps its place as it opens and closes, takes no click on its ground, and is found by its title', async () => {
  const page = await show(await wideBranch());
  const sign = page.locator('.toggle circle');
  const place = await placeOf(sign);
  await page.mouse.click(place.x, place.y);
  await page.locator('.box.open').waitFor();
  expect(await placeOf(sign)).toEqual(place);
  const opened = await transform(page);
  await page.mouse.click(place.x, place.y + 45);
  expect(await placeOf(sign)).toEqual(place);
  expect([await transform(page), await page.locator('.rings rect').count()]).toEqual([opened, 0]);
  await page.mouse.click(place.x, place.y);
  await soon(() => page.locator('.box.open').count()).toBe(0);
  expect(await placeOf(sign)).toEqual(place);

  await page.mouse.click(place.x, place.y);
  await page.mouse.wheel(3000, 200);
  await find(page, 'choice');
  const { x, y } = await placeOf(page.locator('.box.open > .title'));
  expect([x > 0 && x < 970, y > 50 && y < 720]).toEqual([true, true]);
});

test('what is in the middle stays there as the window narrows', async () => {
  const page = await show(dates);
  await find(page, 'recurrent_kernel');
  await page.setViewportSize(PHONE.viewport);
  await soon(async () => (await placeOf(page.locator('.rings rect'))).x).toBeLessThan(PHONE.viewport.width);
});

test('a tab keeps its place', async () => {
  const page = await show(dates);
  await page.keyboard.press('PageDown');
  const place = await placeOf(page.locator('.world'));
  const before = await transform(page);
  await tab(page, 'Imported').click();
  await tab(page, 'Simplified').click();
  expect([await placeOf(page.locator('.world')), await transform(page)]).toEqual([place, before]);
});

test('a loop that cannot be read opens on the node that blocks it', async () => {
  const page = await show(await diagramOf(stackedLoops('Mystery')));
  await page.locator('.box.blocked', { hasText: 'Mystery' }).first().click();
  expect(await page.locator('.panel header').textContent()).toContain('model/lstm/PartitionedCall/while/cell');
  expect(await page.locator('.box.open').count()).toBe(1);
});

test('both graphs are searched, weights keep their names, and a step leads to its LSTM', async () => {
  const page = await show(dates);
  await find(page, 'recurrent_kernel');
  expect(await selection(page)).toBe('LSTM');
  expect(await page.locator('.panel').textContent()).toMatch(/W.*lstm_cell\/kernel.*R.*recurrent_kernel.*B.*bias/);
  await find(page, 'while/lstm_cell/Sigmoid');
  expect(await page.locator('[aria-pressed=true]').first().textContent()).toMatch(/^Imported/);
  expect(await selection(page)).toBe('Sigmoid');
  await tab(page, 'Simplified').click();
  expect(await selection(page)).toBe('LSTM');
});

test('weights that are nearly all zeros, or all NaN, are said to be', async () => {
  const weights = {
    sparse: Tensor.generate('float32', [1000], (i) => Number(i < 4)),
    broken: Tensor.generate('float32', [1000], () => Number.NaN),
  };
  const graph = onnxGraph('x: float32[1000]', ['y = Sum(x, sparse, broken)'], 'y', weights);
  const page = await show(await diagramOf(onnxFile(graph), { optimize: false }));
  const texts = [];
  for (const name of Object.keys(weights)) {
    await find(page, name);
    texts.push(await page.locator('.panel').textContent());
  }
  expect(texts).toEqual([expect.stringContaining('99.6% zeros'), expect.stringContaining('1000 infinite or NaN')]);
});

test('keys work at once, zooming keeps the selection in its place, and the theme is remembered', async () => {
  const page = await show(dates);
  await page.keyboard.press('ArrowDown');
  expect(await selection(page)).toBe('text');
  const place = await placeOf(page.locator('.rings rect'));
  await page.keyboard.press('+');
  expect(await placeOf(page.locator('.rings rect'))).toEqual(place);
  expect(await transform(page)).not.toMatch(/scale\((1|0\.\d+)\)/);
  await page.getByRole('button', { name: 'Switch between light and dark' }).click();
  await page.reload();
  expect(await page.locator('html').getAttribute('data-theme')).toBe('dark');
});

test('on a phone a tap does one thing, and all is within reach', async () => {
  const page = await show(await diagramOf(stackedLoops(), { optimize: false }), PHONE);
  const sign = box(page, 'lstm_1/').locator('.toggle circle');
  await find(page, 'lstm_1/PartitionedCall/while');
  const [query, tally, zoom, pane] = await Promise.all(
    ['.search input', '.search output', '.zoom', '.pane'].map((part) => page.locator(part).boundingBox()),
  );
  expect([query.x + query.width <= tally.x + 0.5, zoom.y + zoom.height <= pane.y]).toEqual([true, true]);
  await page.getByRole('button', { name: 'Close', exact: true }).tap();

  // Low on the screen, where the panel will be, and a little wide of the sign.
  await page.mouse.move(200, 300);
  await page.mouse.wheel(0, (await placeOf(sign)).y - 600);
  await soon(async () => (await placeOf(sign)).y).toBeGreaterThan(500);
  await page.evaluate('window.taps = []; addEventListener("click", ({ target }) => taps.push(target.className), true)');
  const { x, y } = await placeOf(sign);
  await page.touchscreen.tap(x + 18, y);
  await page.locator('.box.open').waitFor();
  expect([await selection(page), await page.evaluate('taps.length')]).toEqual(['While', 1]);
  expect(await page.evaluate('String(taps[0])')).toMatch(/^pane$|SVG/);

  await page.getByRole('button', { name: 'Overview' }).tap();
  expect(await page.locator('.panel').innerText()).toMatch(/Inputs[\s\S]*Outputs[\s\S]*Operators/i);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
});
