import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { sourceOf } from '../../../src/base/bytes.ts';
import { readComposite } from '../../../src/codec/cntk/composite.ts';
import { operatorsRead } from '../../../src/import/cntk/primitives/index.ts';
import { describeCases, fixture, readCase } from '../../support/cases.ts';

describeCases('cntk');

test('every primitive that is read has a recorded case', () => {
  const recorded = readdirSync(fixture('cntk')).flatMap((name) => {
    const { functions } = readComposite(sourceOf(readFileSync(readCase('cntk', name).path)));
    return [...functions.values()].map(({ op }) => op);
  });
  expect(operatorsRead().filter((name) => !recorded.includes(name))).toEqual([]);
});
