import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as dim from '../../src/dim/index.ts';

const NAMES = ['a', 'b', 'c'];
const SYMBOLS = NAMES.map(dim.named);
const check = (property) => fc.assert(property, { seed: 11, numRuns: 700 });

const ARITHMETIC = {
  add: (x, y) => x + y,
  sub: (x, y) => x - y,
  mul: (x, y) => x * y,
  floorDiv: (x, y) => Math.floor(x / y),
  mod: (x, y) => x - y * Math.floor(x / y),
  min: Math.min,
  max: Math.max,
};
const SYMBOLIC = { ...dim };
const divides = (kind) => kind === 'floorDiv' || kind === 'mod';

const expressions = (depth) => {
  const leaf = fc.oneof(fc.constantFrom(...NAMES), fc.integer({ min: -4, max: 6 }));
  if (depth === 0) return leaf;
  const inner = expressions(depth - 1);
  return fc.oneof(leaf, { weight: 4, arbitrary: fc.tuple(fc.constantFrom(...Object.keys(ARITHMETIC)), inner, inner) });
};
const points = fc.array(fc.tuple(...NAMES.map(() => fc.nat(9))), { minLength: 6, maxLength: 6 });

/** NaN where a divisor is zero. */
function concrete(tree, point) {
  if (!Array.isArray(tree)) return typeof tree === 'string' ? point[NAMES.indexOf(tree)] : tree;
  const [x, y] = [concrete(tree[1], point), concrete(tree[2], point)];
  return divides(tree[0]) && y === 0 ? Number.NaN : ARITHMETIC[tree[0]](x, y) + 0;
}

function symbolic(tree) {
  if (!Array.isArray(tree)) return typeof tree === 'string' ? dim.named(tree) : tree;
  const [x, y] = [symbolic(tree[1]), symbolic(tree[2])];
  fc.pre(!divides(tree[0]) || y !== 0);
  return SYMBOLIC[tree[0]](x, y);
}

const definedAt = (points, ...trees) => points.filter((at) => trees.every((tree) => !Number.isNaN(concrete(tree, at))));

test('a simplified expression has the value of the original, within its interval', () => {
  check(
    fc.property(expressions(3), points, (tree, points) => {
      const simplified = symbolic(tree);
      const [low, high] = dim.intervalOf(simplified);
      return definedAt(points, tree).every((point) => {
        const value = concrete(tree, point);
        const substituted = dim.substitute(simplified, (symbol) => point[SYMBOLS.indexOf(symbol)]);
        return substituted === value && low <= value && value <= high;
      });
    }),
  );
});

test('whatever is proved or disproved holds at every point', () => {
  check(
    fc.property(expressions(2), expressions(2), points, (left, right, points) => {
      const verdicts = [dim.atMost, dim.less, dim.equal].map((ask) => ask(symbolic(left), symbolic(right)));
      return definedAt(points, left, right).every((point) => {
        const [x, y] = [concrete(left, point), concrete(right, point)];
        return [x <= y, x < y, x === y].every((truth, i) => (verdicts[i] ?? truth) === truth);
      });
    }),
  );
});

test('equal polynomials are one object', () => {
  const [a, b] = SYMBOLS;
  expect(dim.mul(dim.add(a, b), dim.sub(a, b))).toBe(dim.sub(dim.mul(a, a), dim.mul(b, b)));
  expect(dim.floorDiv(dim.mul(dim.mul(a, b), 6), dim.mul(b, 2))).toBe(dim.mul(a, 3));
  expect(dim.add(dim.mul(dim.floorDiv(a, 4), 4), dim.mod(a, 4))).toBe(a);
});

test('the bounds that shape rules rely on are proved, and open questions stay open', () => {
  const [a, b] = SYMBOLS;
  expect(dim.less(dim.mod(a, 3), 3)).toBe(true);
  expect(dim.atMost(dim.min(a, b), dim.max(a, 2))).toBe(true);
  expect(dim.less(dim.fresh({ max: dim.sub(a, 1) }), a)).toBe(true);
  expect(dim.equal(a, dim.add(a, 1))).toBe(false);
  expect(dim.atMost(a, b)).toBeUndefined();
});

test('broadcasting 0 with 1 gives 0', () => {
  const [a, b] = SYMBOLS;
  expect(dim.substitute(dim.broadcast(a, b), (symbol) => (symbol === a ? 0 : 1))).toBe(0);
});

test('a proof whose coefficients grow too large leaves the question open', () => {
  const quotients = [1000003, 1000033, 1000037].map((divisor) => dim.floorDiv(dim.fresh(), divisor));
  expect(dim.atMost(dim.sum(quotients), dim.fresh())).toBeUndefined();
});

test('a size depends on its symbols, within calls too, and not on one whose name is part of theirs', () => {
  const name = dim.named('N');
  const quoting = dim.named('M"N');
  expect(dim.dependsOn(dim.add(dim.floorDiv(name, 2), 1), name)).toBe(true);
  expect(dim.dependsOn(quoting, name)).toBe(false);
  expect(dim.dependsOn(dim.namesake('N', 1), name)).toBe(false);
});
