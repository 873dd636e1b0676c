// Holds the rows' parameters to PyTorch's own schemas: their order, their keywords and their defaults.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { overloadsOf } from '../../../src/import/torch/aten/dispatch.ts';
import { Schema } from '../../../src/import/torch/aten/schema.ts';
import { Heap } from '../../../src/import/torch/machine/heap.ts';
import { TorchTensor } from '../../../src/import/torch/machine/tensor.ts';
import { Device, Tuple } from '../../../src/import/torch/machine/values.ts';
import { Builder } from '../../../src/ir/builder.ts';
import { fixture } from '../../support/cases.ts';

const b = new Builder();
const tensor = TorchTensor.of(b, new Heap(), b.scalar('float32', 1));
const SAMPLES = { Tensor: tensor, Scalar: 1n, float: 0.5, bool: true, str: '', Device: new Device(), Generator: null };

function sampleOf(type) {
  const [name] = /\w+/.exec(type);
  const item = name in SAMPLES ? SAMPLES[name] : 1n;
  return type.includes('[') ? new Tuple([item]) : item;
}

/** A default, with one number standing for a list of that number. */
function plain(given) {
  const text = given instanceof Tuple ? `[${given.items}]` : String(given).toLowerCase().replace(/["' ]/g, '');
  const single = text.replace(/^\[(-?\d+)(,\1)*\]$/, '$1').replace('none', 'null');
  return single !== '' && !Number.isNaN(Number(single)) ? Number(single) : single;
}

function isCovered(name, entries) {
  const star = entries.indexOf('*');
  const parameters = entries.flatMap((entry, i) => {
    const [, type, own, fallback] = /^(\S+) (\w+)(?:=(.*))?$/.exec(entry) ?? [];
    return type ? { name: own, value: sampleOf(type), fallback, isKeyword: star >= 0 && i > star } : [];
  });
  const callOf = (given) => ({
    args: given.filter(({ isKeyword }) => !isKeyword).map(({ value }) => value),
    keywords: new Map(given.filter(({ isKeyword }) => isKeyword).map((one) => [one.name, one.value])),
  });
  const required = parameters.filter(({ fallback }) => fallback === undefined);
  return overloadsOf(name).some(([row, form]) => {
    const schema = new Schema(row.parameters);
    const own = (list) => (form === 'scatter' ? list.toSpliced(1, 1) : list);
    const values = schema.bind(callOf(own(parameters))) && schema.bind(callOf(own(required)));
    return (
      values &&
      own(parameters).every((one, i) => {
        const position = one.isKeyword ? schema.parameters.findIndex((other) => other.name === one.name) : i;
        // A row works out the element type that it is not given.
        if (one.fallback === undefined || position < 0 || one.name === 'dtype') return true;
        return plain(values[position]) === plain(one.fallback);
      })
    );
  });
}

test("each of PyTorch's overloads fits a row, with the same defaults", () => {
  const lines = readFileSync(fixture('pytorch-schemas.txt'), 'utf8').trim().split('\n');
  const missing = lines.flatMap((line) => {
    const [, overload, name, parameters] = /^((\w+)[.\w]*)\((.*)\)$/.exec(line);
    return overloadsOf(name).length === 0 || isCovered(name, parameters.split(/, (?![-\d])/)) ? [] : overload;
  });
  expect(lines.length).toBeGreaterThan(600);
  // The first two spell "no padding" as -1, which their row takes too. The others are refused, or an argument of theirs is.
  expect(missing.join(' ')).toBe(
    '_embedding_bag _embedding_bag_forward_only addmm.dtype baddbmm.dtype bmm.dtype is_contiguous.memory_format mm.dtype ' +
      'searchsorted.Scalar searchsorted.Tensor sym_is_contiguous tensor_split.tensor_indices_or_sections values',
  );
});
