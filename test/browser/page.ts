// Working the web page as a user would.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { unzipSync } from 'fflate';
import { scratchFolder } from '../support/onnx.ts';
import { openFolder } from './support.ts';

/** The browser's own drag and drop, which is the only way to give it a folder. */
export async function drop(page, ...paths) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: paths.map((path) => resolve(path)), dragOperationsMask: 1 };
  for (const type of ['dragEnter', 'dragOver', 'drop'])
    await session.send('Input.dispatchDragEvent', { type, x: 200, y: 20, data });
}

export async function openWith(...paths) {
  const page = await openFolder('dist', { path: 'site/index.html' });
  await drop(page, ...paths);
  await page.locator('#picture > *').waitFor();
  return page;
}

export const click = (page, name) => page.getByRole('button', { name, exact: true }).click();
export const outcome = (page) => page.locator('#outcome').textContent();

/** The control of that label, with its section open. */
export async function field(page, label) {
  const control = page.locator(`#options label:has(> span:text-is("${label}")) :is(input, select)`);
  if (!(await control.isVisible())) await control.locator('xpath=ancestor::details/summary').click();
  return control;
}

/** Fills in fields, by their labels. */
export async function set(page, values) {
  for (const [label, value] of Object.entries(values)) {
    const control = await field(page, label);
    if (value === true) await control.check();
    else if (Array.isArray(value)) await control.setInputFiles(value);
    else if (await control.evaluate(({ tagName }) => tagName === 'SELECT')) await control.selectOption(value);
    else await control.fill(value);
  }
}

export async function download(page, button) {
  const [saved] = await Promise.all([page.waitForEvent('download', { timeout: 90_000 }), click(page, button)]);
  return { name: saved.suggestedFilename(), bytes: new Uint8Array(readFileSync(await saved.path())) };
}

export async function downloadModule(page) {
  const at = scratchFolder();
  for (const [file, bytes] of Object.entries(unzipSync((await download(page, 'Download module')).bytes)))
    writeFileSync(at(file), bytes);
  return (await import(pathToFileURL(at('model.mjs')).href)).load();
}

export function written(name, bytes) {
  const path = scratchFolder()(name);
  writeFileSync(path, bytes);
  return path;
}
