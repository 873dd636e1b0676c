import { expect, test } from 'vitest';
import { opsOf } from '../support/graphs.ts';
import { decomposed, describeRows, graphOf } from './table.ts';

const einsum = (equation, ...shapes) => [
  shapes.map((shape, i) => `%x${i}: float32[${shape}]`).join(', '),
  `Einsum(${shapes.map((_, i) => `%x${i}`)}, equation="${equation}")`,
];

describeRows('Einsum', [
  einsum('ij,jk->ik', 'N, T', 'T, 2'),
  einsum('jb, ja', 'T, N', 'T, 2'),
  einsum('bqhd,bkhd->bhqk', 'N, T, 2, 5', 'N, 3, 2, 5'),
  einsum('abc,cde->abde', 'N, T, 5', '5, 2, 3'),
  einsum('abcd,dce->ea', 'N, 2, 3, T', 'T, 3, 5'),
  einsum('...ij,...jk->...ik', '2, 1, N, T', '1, 3, T, 5'),
  einsum('i...j->j...', 'N, 2, 3, T'),
  einsum('...ii->...i', '2, N, N'),
  einsum('iji', 'N, 2, N'),
  einsum('i,i', 'T', 'T'),
  einsum('i,j->ji', 'N', 'T'),
  einsum('ij,ij->i', 'N, 1', 'N, T'),
  einsum('ij,jk,kl,->li', 'N, T', 'T, 2', '2, 5', ''),
]);

describeRows('matrices', [
  ['%a: float32[2, 1, N, T], %b: float32[3, T, 5]', 'MatMul(%a, %b)'],
  ['%a: float32[T], %b: float32[N, T, 2]', 'MatMul(%a, %b)'],
  ['%a: float32[T, N], %b: float32[2, T]', 'Gemm(%a, %b, random[2], transA=true, transB=true, alpha=0.5, beta=2)'],
  ['%x: float32[2, T, T]', 'Det(%x)'],
  ['', 'Det(float32[2, 2, 2]{0, 1, 2, 3, 1, 2, 2, 4})'],
  ['%x: float32[N, 4, T, 5]', 'Conv(%x, random[6, 2, 2, 3], random[6], group=2, strides=[2, 1], pads=[1, 0, 0, 2])'],
]);

test.each([
  [einsum('btd,de->bte', 'N, T, 4', '4, 5'), ['MatMul']],
  [einsum('bij,bkj->bik', 'N, T, 4', 'N, 5, 4'), ['Transpose', 'MatMul']],
  [einsum('ij,ij->ij', 'N, T', 'N, T'), ['Mul']],
])('an Einsum decomposes to no more than it needs (%#)', (row, expected) => {
  expect(opsOf(decomposed(graphOf(...row)))).toEqual(expected);
});

test.each([
  [einsum('ij,jk', '2, 3', '4, 5'), /sizes labelled 'j' differ/],
  [einsum('ij->k', '2, 3'), /no term has/],
  [einsum('i..j', '2, 3'), /malformed/],
  [einsum('ijk', '2, 3'), /does not fit an operand of rank 2/],
])('a bad equation is refused (%#)', (row, message) => {
  expect(() => graphOf(...row)).toThrow(message);
});
