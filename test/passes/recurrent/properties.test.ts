// SEEDS=1000 in the environment gives a longer search.
import { describe, expect, test } from 'vitest';
import { range, repeat } from '../../../src/base/arrays.ts';
import { CHANGES, spell } from './spellings.ts';
import { raised } from './support.ts';

const SEEDS = Number(process.env.SEEDS ?? 12);

describe.each(Object.keys(CHANGES))('%s', (kind) => {
  test.each(range(SEEDS))('is recognised in spelling %i', (seed) => {
    const { graph, layers } = spell(kind, seed);
    const { forms, details } = raised(graph);
    expect(forms, details).toEqual(repeat(kind, layers));
  });

  const changes = CHANGES[kind];
  const cases = range(SEEDS).map((i) => [changes[i % changes.length], 10_000 + i]);
  test.each(cases)('is not mistaken for a step with %s, in spelling %i', (change, seed) => {
    expect(raised(spell(kind, seed, change).graph).forms).toEqual(['Scan']);
  });
});
