import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { sourceOf } from '../../../src/base/bytes.ts';
import { TfliteFile } from '../../../src/codec/tflite/file.ts';
import { operatorsRead } from '../../../src/import/tflite/builtins/index.ts';
import { describeCases, fixture } from '../../support/cases.ts';

describeCases('tflite');

test('every operator that is read has a recorded case', () => {
  const recorded = readdirSync(fixture('tflite')).flatMap((name) => {
    const file = new TfliteFile(sourceOf(readFileSync(fixture('tflite', name, 'model.tflite'))));
    return file.model.subgraphs.flatMap(({ operators }) => operators.map((operator) => file.kindOf(operator).name));
  });
  expect(operatorsRead().filter((name) => !recorded.includes(name))).toEqual([]);
  expect(recorded.filter((name) => name.startsWith('Flex'))).not.toEqual([]);
});
