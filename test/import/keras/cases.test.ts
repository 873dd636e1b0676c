import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openArchive, openH5, openJson } from '../../../src/import/keras/containers.ts';
import { kindOf, LAYER_FAMILIES } from '../../../src/import/keras/kinds.ts';
import { buildLayers, layersIn } from '../../../src/import/keras/layer.ts';
import { specOf, Writer } from '../../../src/import/keras/spec.ts';
import { openPath } from '../../../src/node/read.ts';
import { describeCases, fixture, readCase } from '../../support/cases.ts';

describeCases('keras');

test('every built-in layer has a recorded case', async () => {
  const recorded = new Set();
  for (const name of readdirSync(fixture('keras'))) {
    const { path } = readCase('keras', name);
    const open = path.endsWith('.h5') ? openH5 : path.endsWith('.json') ? openJson : openArchive;
    const { architecture, version } = await open(openPath(path));
    const writer = new Writer(version);
    for (const { kind } of layersIn(buildLayers(specOf(architecture), writer, (spec) => kindOf(spec, writer))))
      recorded.add(kind);
  }
  // Another name for the same layer shares its converter.
  const kinds = Object.values(LAYER_FAMILIES).flatMap((family) => Object.entries(family));
  expect(kinds.filter(([, kind]) => !recorded.has(kind)).map(([name]) => name)).toEqual([]);
});
