import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { signOfCustomClass } from '../../../src/import/keras/builtins.ts';
import { openArchive, openH5, openJson } from '../../../src/import/keras/containers.ts';
import { respelt } from '../../../src/import/keras/keras-1/architecture.ts';
import { kindOf, LAYER_FAMILIES } from '../../../src/import/keras/kinds.ts';
import { buildLayers, layersIn } from '../../../src/import/keras/layer.ts';
import { isOperation } from '../../../src/import/keras/model.ts';
import { BUILT_IN, specOf, Writer } from '../../../src/import/keras/spec.ts';
import { openPath } from '../../../src/node/read.ts';
import { discover } from '../../../src/pipelines/read/discover.ts';
import { describeCases, fixture, readCase } from '../../support/cases.ts';

describeCases('keras');

async function* recordedLayers() {
  for (const name of readdirSync(fixture('keras'))) {
    const { path } = readCase('keras', name);
    const { files } = await discover(openPath(path), {}, (waiting) => waiting);
    const open = /\.h5(\.gz)?$/.test(path) ? openH5 : path.endsWith('.json') ? openJson : openArchive;
    const { architecture, version } = await open(files, () => {});
    const writer = new Writer(version);
    const model = buildLayers(
      specOf(version?.startsWith('1.') ? respelt(architecture) : architecture),
      writer,
      (spec) => kindOf(spec, writer),
    );
    for (const layer of layersIn(model)) yield { ...layer, writer };
  }
}

test('no built-in layer would be taken for a custom one, were its module not named', async () => {
  const signs = [];
  for await (const { spec, writer } of recordedLayers())
    if (writer.since(2) && spec.entry !== BUILT_IN && !isOperation(spec, writer))
      signs.push([spec.className, signOfCustomClass(spec, writer)]);
  expect(signs.length).toBeGreaterThan(500);
  expect(signs.filter(([, sign]) => sign)).toEqual([]);
});

test('every built-in layer has a recorded case', async () => {
  const recorded = new Set();
  for await (const { kind } of recordedLayers()) recorded.add(kind);
  // Another name for the same layer shares its converter.
  const kinds = Object.values(LAYER_FAMILIES).flatMap((family) => Object.entries(family));
  expect(kinds.filter(([, kind]) => !recorded.has(kind)).map(([name]) => name)).toEqual([]);
});
