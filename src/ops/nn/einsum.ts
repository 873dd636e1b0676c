import { complete, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { countTo } from '../build/coordinates.ts';
import { reshape, transpose } from '../build/shapes.ts';
import { productOf, sizesOf } from '../build/sizes.ts';
import { Add, Mul } from '../elementwise/arithmetic.ts';
import { ReduceSum } from '../tensor/reduce.ts';
import { Squeeze, Unsqueeze } from '../tensor/reshape.ts';
import { Gather } from '../tensor/slice.ts';
import { MatMul } from './matmul.ts';

/** A letter, or for an axis under an ellipsis its distance from the ellipsis's end. */
type Label = string | number;
type Labels = readonly Label[];

const ELLIPSIS = '...';

function parseEquation(equation: string, count: number): { terms: string[][]; result: string[] } {
  const complain = (fault: string) => fail('ill-typed', `the equation '${equation}' ${fault}`);
  const [left, right, extra] = equation.replace(/\s/g, '').split('->');
  const parseTerm = (text: string): string[] =>
    /^[a-z]*(\.{3}[a-z]*)?$/i.test(text) && extra === undefined
      ? (text.match(/\.{3}|./g) ?? [])
      : complain('is malformed');
  const terms = left.split(',').map(parseTerm);
  if (terms.length !== count) complain(`does not have ${count} terms`);
  const letters = terms.flat().filter((label) => label !== ELLIPSIS);
  const single = letters.filter((label) => letters.indexOf(label) === letters.lastIndexOf(label)).sort();
  const result = right === undefined ? [...(left.includes(ELLIPSIS) ? [ELLIPSIS] : []), ...single] : parseTerm(right);
  if (result.some((label, i) => result.indexOf(label) < i || (label !== ELLIPSIS && !letters.includes(label))))
    complain('repeats a label in its result, or has one there that no term has');
  return { terms, result };
}

const spellOut = (term: readonly string[], hidden: number): Labels =>
  term.flatMap<Label>((label) => (label === ELLIPSIS ? range(hidden).reverse() : label));

/** A label for every axis of each operand and of the result. */
function labelAxes(equation: string, ranks: readonly number[]): { terms: Labels[]; result: Labels } {
  const { terms, result } = parseEquation(equation, ranks.length);
  const hidden = terms.map((term, i) => {
    const spare = ranks[i] - term.length;
    if (term.includes(ELLIPSIS) ? spare < -1 : spare !== 0)
      fail('ill-typed', `the term '${term.join('')}' does not fit an operand of rank ${ranks[i]}`);
    return term.includes(ELLIPSIS) ? spare + 1 : 0;
  });
  return { terms: terms.map((term, i) => spellOut(term, hidden[i])), result: spellOut(result, Math.max(...hidden)) };
}

/** Whether the ellipses stand for different numbers of axes, which NumPy allows and ONNX does not. */
export function hasUnequalEllipses(equation: string, operands: readonly Value[]): boolean {
  const { terms } = parseEquation(equation, operands.length);
  const spares = terms.flatMap((term, i) => {
    const { shape } = operands[i].tensor;
    return shape && term.includes(ELLIPSIS) ? shape.length - term.length : [];
  });
  return new Set(spares).size > 1;
}

interface Factor {
  readonly value: Value;
  readonly labels: Labels;
}

const axesOf = ({ labels }: Factor, wanted: Labels): number[] => wanted.map((label) => labels.indexOf(label));
const without = (labels: Labels, dropped: Labels): Labels => labels.filter((label) => !dropped.includes(label));
const ordered = (b: Builder, factor: Factor, labels: Labels) => transpose(b, factor.value, axesOf(factor, labels));

/** Takes diagonals until no label repeats. */
function takeDiagonals(b: Builder, factor: Factor): Factor {
  const { value, labels } = factor;
  const second = labels.findIndex((label, i) => labels.indexOf(label) < i);
  if (second < 0) return factor;
  const pair = [labels.indexOf(labels[second]), second];
  const rest = range(labels.length).filter((axis) => !pair.includes(axis));
  const sides = sizesOf(b, value, pair);
  const flat = reshape(b, transpose(b, value, [...rest, ...pair]), [...sizesOf(b, value, rest), productOf(b, sides)]);
  const picks = b.op(Mul, [countTo(b, sides[0]), b.op(Add, [sides[0], 1])]);
  return takeDiagonals(b, {
    value: b.op(Gather, [flat, picks], { axis: rest.length }),
    labels: [...rest, second].map((axis) => labels[axis]),
  });
}

/** Drops the axes of size 1 that only broadcast against another factor's. */
function dropBroadcastAxes(b: Builder, factor: Factor, all: readonly Factor[]): Factor {
  const isWide = ({ value, labels }: Factor, label: Label) => (value.shape[labels.indexOf(label)] ?? 1) !== 1;
  const dropped = factor.labels.filter((label) => !isWide(factor, label) && all.some((other) => isWide(other, label)));
  if (dropped.length === 0) return factor;
  return { value: b.op(Squeeze, [factor.value, axesOf(factor, dropped)]), labels: without(factor.labels, dropped) };
}

function sumUnless(b: Builder, factor: Factor, needed: Labels): Factor {
  const summed = without(factor.labels, needed);
  if (summed.length === 0) return factor;
  const value = b.op(ReduceSum, [factor.value, axesOf(factor, summed)], { keepdims: false });
  return { value, labels: without(factor.labels, summed) };
}

/** The product of two factors, summed over the labels that they share and that are not `needed` later. */
function contract(b: Builder, left: Factor, right: Factor, needed: Labels): Factor {
  const rows = without(left.labels, right.labels);
  const columns = without(right.labels, left.labels);
  const inner = without(without(left.labels, rows), needed);
  if (inner.length === 0) {
    const labels = [...left.labels, ...columns];
    const aligned = (factor: Factor) => {
      const missing = without(labels, factor.labels);
      const value = ordered(b, factor, without(labels, missing));
      return missing.length > 0 ? b.op(Unsqueeze, [value, missing.map((label) => labels.indexOf(label))]) : value;
    };
    return { value: b.op(Mul, [aligned(left), aligned(right)]), labels };
  }
  const batch = without(left.labels, [...rows, ...inner]);
  const sizes = (factor: Factor, labels: Labels) => sizesOf(b, factor.value, axesOf(factor, labels));
  const grouped = (factor: Factor, groups: readonly Labels[]) =>
    reshape(
      b,
      ordered(b, factor, groups.flat()),
      groups.map((group) => productOf(b, sizes(factor, group))),
    );
  const apart = (labels: Labels) => labels.map((label) => [label]);
  // Against a plain matrix, MatMul takes the left side's axes as they are.
  const outer = batch.length === 0 ? apart(rows) : [...apart(batch), rows];
  const product = b.op(MatMul, [grouped(left, [...outer, inner]), grouped(right, [...apart(batch), inner, columns])]);
  const shape = [...sizesOf(b, product, range(batch.length)), ...sizes(left, rows), ...sizes(right, columns)];
  return { value: reshape(b, product, shape), labels: [...batch, ...rows, ...columns] };
}

/** Operands are multiplied from left to right. */
export const Einsum = defineOp({
  name: 'Einsum',
  inputs: ['...operands'],
  attrs: { equation: attr.string() },
  infer(operands, { equation }, context) {
    const shapes = complete(operands.map((operand) => operand.shape));
    if (!shapes) {
      const { result } = parseEquation(equation, operands.length);
      return tensorType(operands[0].dtype, context.freshShape(result.includes(ELLIPSIS) ? undefined : result.length));
    }
    const { terms, result } = labelAxes(
      equation,
      shapes.map((shape) => shape.length),
    );
    const sizes = new Map<Label, Dim>();
    for (const [i, term] of terms.entries()) {
      for (const [axis, label] of term.entries()) {
        const before = sizes.get(label) ?? 1;
        const extent = shapes[i][axis];
        const what = `the sizes labelled '${label}'`;
        context.agree(shapes[i][term.indexOf(label)], extent, what);
        const loose = typeof label === 'number' || before === 1 || extent === 1;
        const size = loose ? dim.broadcast(before, extent) : context.agree(before, extent, what);
        if (loose) for (const part of [before, extent]) context.requireBroadcastable([part], [size]);
        sizes.set(label, size);
      }
    }
    return tensorType(operands[0].dtype, complete(result.map((label) => sizes.get(label))));
  },
  decompose(b, operands, { equation }) {
    const { terms, result } = labelAxes(
      equation,
      operands.map((operand) => operand.rank),
    );
    const neededBy = (others: readonly Factor[]) => [...result, ...others.flatMap((factor) => factor.labels)];
    const factors = operands
      .map((value, i) => takeDiagonals(b, { value, labels: terms[i] }))
      .map((factor, _, all) => dropBroadcastAxes(b, factor, all))
      .map((factor, i, all) => sumUnless(b, factor, neededBy(all.toSpliced(i, 1))));
    const product = factors.reduce((left, right, i) => contract(b, left, right, neededBy(factors.slice(i + 1))));
    return ordered(b, product, result);
  },
});
