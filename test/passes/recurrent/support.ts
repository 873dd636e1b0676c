import { expect } from 'vitest';
import { interpret } from '../../../src/interp/interpret.ts';
import { cloneModel } from '../../../src/ir/model.ts';
import { verify } from '../../../src/ir/verify.ts';
import * as ops from '../../../src/ops/index.ts';
import { listRecurrences } from '../../../src/passes/recurrent/index.ts';
import { simplifyWith } from '../../../src/passes/simplify/index.ts';
import { Rewriter } from '../../../src/rewrite/rewriter.ts';
import { argumentsFor, expectClose, modelOf, opsOf } from '../../support/graphs.ts';

/**
 * Simplifies a graph, or its text, after the passes in `first`. It must give what it gave before, and the
 * algebra must not have needed the safety net.
 */
export function raised(source, { first = [], sizes = [{ T: 3, B: 2 }], given = {}, ...options } = {}) {
  const model = modelOf(source);
  const { graph } = cloneModel(model);
  const trace = ({ refusal = '' }) => expect(refusal).not.toMatch(/test data/);
  new Rewriter({ trace }).run(graph, [...first, simplifyWith(options)]);
  verify(graph);
  for (const size of sizes) {
    const args = argumentsFor(model.graph, size, given);
    const actual = interpret(graph, args);
    for (const [i, result] of interpret(model.graph, args).entries())
      expectClose(actual[i], result, { label: `result ${i}` });
  }
  const recurrences = listRecurrences(graph, options);
  return {
    graph,
    ops: opsOf(graph),
    operators: graph.allNodes().filter(ops.isRecurrent),
    forms: recurrences.map(({ form }) => form),
    details: recurrences.map(({ detail }) => detail).join('; '),
  };
}
