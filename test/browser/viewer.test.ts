// The files that `view` writes, opened from disk.
import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { load, toDiagram, toHtml, toSvg } from '../../src/node/index.ts';
import { diagramOf, MARKUP, modelNamed, unrolledModel } from '../analysis/diagram/support.ts';
import { fixture } from '../support/cases.ts';
import { scratchFolder } from '../support/onnx.ts';
import { openUrl, soon } from './support.ts';

function openFile(name, text) {
  const path = scratchFolder()(name);
  writeFileSync(path, text);
  return openUrl(pathToFileURL(path).href);
}

const show = async (diagram) => openFile('page.html', await toHtml(diagram));
const dates = toDiagram(await load('examples/dates/saved_model'));
const selection = (page) => page.locator('.panel h2').textContent();
const transform = (page) => page.locator('.world').getAttribute('transform');

test('the keyboard alone searches, follows wires, and opens and closes a loop', async () => {
  const page = await show(dates);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press('Tab', 'Enter', 'Tab', 'Tab', 'Tab', 'Tab', 'Tab', 'ArrowDown');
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
