import { expect, test } from 'vitest';
import { composeOperators } from '../../src/passes/patterns/index.ts';
import { simplify } from '../../src/passes/simplify/index.ts';
import { opsOf, rewritten } from '../support/graphs.ts';

const SIZES = [{}, { B: 1, T: 5, H: 6, W: 4 }];

/** The graph after the simplifier, whose results are checked at two sizes, and the rules that applied. */
export function simplified(text, options = {}) {
  const applied = new Set();
  const trace = ({ rule, refusal }) => refusal ?? applied.add(rule);
  const graph = rewritten(text, [simplify, composeOperators(options.has ?? (() => true))], {
    sizes: SIZES,
    trace,
    ...options,
  });
  return { graph, applied: [...applied], left: opsOf(graph).join(' ') };
}

/** Makes a graph of `params` and lines. It returns `%y`, unless a line returns. */
export const program = (params, body) => `(${params}) { ${body} ${/return [^}]*$/.test(body) ? '' : 'return %y'} }`;

/** Each row is a rule, the body that it applies to, and the operators that are left. */
export function testRules(params, rows) {
  test.each(rows)('%s: %s', (rule, body, left) => {
    const result = simplified(program(params, body));
    expect(result.left).toBe(left);
    expect(result.applied).toContain(rule);
  });
}

/** Each row is a reason, and a body whose operators must all stay. */
export function testKept(params, rows) {
  test.each(rows)('keeps %s', (_, body) => {
    const written = [...body.matchAll(/= ([A-Z]\w*)\(/g)].map(([, name]) => name);
    expect(simplified(program(params, body)).left).toBe(written.join(' '));
  });
}
