import { readFileSync } from 'node:fs';
import type { Diagram } from '../analysis/diagram/diagram.ts';
import { pageWith } from '../analysis/diagram/files.ts';

/** What scripts/bundle.mjs builds for browsers. The path holds from src/node and dist/lib alike. */
export const builtFile = (path: string): URL => new URL(`../../dist/${path}`, import.meta.url);

/** One page that holds a diagram and the viewer. */
export function toHtml(diagram: Diagram): Promise<string> {
  const read = (path: string) => readFileSync(builtFile(path), 'utf8');
  return pageWith(diagram, { script: read('viewer/viewer.js'), style: read('page/viewer.css') });
}
