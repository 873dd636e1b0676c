import { readFileSync } from 'node:fs';
import { gunzipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { sourceOf } from '../../src/base/bytes.ts';
import { openHdf5 } from '../../src/codec/hdf5/index.ts';
import { fixture } from '../support/cases.ts';

const bytesOf = (name) => gunzipSync(readFileSync(fixture('hdf5', `${name}.h5.gz`)));
const open = (name) => openHdf5(sourceOf(bytesOf(name)));
const numbers = (tensor) => [...tensor.numbers()];

describe.each(['earliest', 'latest'])('the %s layout', (name) => {
  const root = open(name);

  test('attributes', () => {
    expect(root.attribute('text').item()).toBe('naïve '.repeat(20000));
    expect(root.attribute('fixed').data.slice(-2)).toEqual(['a', 'bcd']);
    expect(root.attribute('variable').data).toEqual(['x', '', 'yz']);
    expect(range(20).map((i) => Number(root.attribute(`n${i}`).item()))).toEqual(range(20));
    expect(root.attribute('absent')).toBeUndefined();
  });

  test('element types', () => {
    for (const dtype of ['float16', 'float64', 'int8', 'uint16', 'int64', 'bool']) {
      const tensor = root.get(`types/${dtype}`).tensor();
      expect([tensor.dtype, tensor.dims, numbers(tensor)]).toEqual([
        dtype,
        [2, 3],
        dtype === 'bool' ? [0, 1, 1, 1, 1, 1] : range(6),
      ]);
    }
    expect(root.get('scalar').tensor().item()).toBe(2.5);
  });

  test('a group too large for one node', () => {
    const found = root.datasets((path) => path === 'many');
    expect(range(300).map((i) => found.get(`many/${i}`).tensor().item())).toEqual(range(300));
    expect(found.has('types/bool')).toBe(false);
  });

  test.each(
    Object.entries({
      chunked: 105,
      single: 105,
      roomy: 105,
      paged: 1100,
      growing: 105,
      long: 300,
      boundless: 105,
      wide: 105,
      early: 105,
    }),
  )('chunks are joined: %s', (path, size) => expect(numbers(root.get(path).tensor())).toEqual(range(size)));

  test('no link out of the file is followed', () => expect(root.get('elsewhere')).toBeUndefined());

  test('a file that is cut off says so', () => {
    expect(() => openHdf5(sourceOf(bytesOf(name).subarray(0, -1)))).toThrow(/ends early/);
  });
});
