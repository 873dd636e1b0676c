// Converts one node: by the shared operator library, or by those of its converters that need a graph around them.

import { fail } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import { buildCustom, registeredOperator } from '../common/custom.ts';
import { attributesOf } from '../tf-ops/attributes.ts';
import { type Converter, checkOperandCount, type Edge, invoke, realTensor, Table } from '../tf-ops/converter.ts';
import { LISTS } from '../tf-ops/lists.ts';
import { OPERATORS } from '../tf-ops/operators/index.ts';
import { RAGGED_VARIANTS, withRagged } from '../tf-ops/ragged-lists.ts';
import { edgeIn, type Slot } from '../tf-ops/slots.ts';
import { fillFromTextFile } from './assets.ts';
import { CONTROL } from './control.ts';
import { passThrough } from './custom.ts';
import { assignedOperands } from './plan.ts';
import { RESTRUCTURED } from './program.ts';
import type { ScopedCall, Site } from './scope.ts';
import { VARIABLES } from './variables.ts';

const CONVERTERS = new Map<string, (call: ScopedCall) => ReturnType<Converter>>(
  [
    ...OPERATORS,
    ...Object.entries({
      ...LISTS,
      ...RAGGED_VARIANTS,
      ...VARIABLES,
      InitializeTableFromTextFile: fillFromTextFile,
      InitializeTableFromTextFileV2: fillFromTextFile,
    }),
  ].map(([op, convert]) => [op, withRagged(op, convert)]),
);

export const operatorsRead = (): string[] => [...new Set([...RESTRUCTURED, ...CONTROL.keys(), ...CONVERTERS.keys()])];

export const isSupported = (op: string): boolean => CONTROL.has(op) || CONVERTERS.has(op);

function compute(site: Site): readonly Edge[] {
  const { scope, node, operands } = site;
  const { op } = node;
  const { session, resources, advice } = scope.environment;
  const custom = registeredOperator(session.options, op);
  if (custom) {
    const inputs = operands.map((slot) => realTensor(scope.dereference(edgeIn(slot))));
    return buildCustom(custom, scope.b, inputs, () => attributesOf(node.attrs).all());
  }
  const { customOps = {} } = session.options;
  if (Object.hasOwn(customOps, op)) return passThrough(site, customOps[op]);
  const converter =
    CONVERTERS.get(op) ?? fail('unsupported', `the operator ${op} is not supported`, { hint: advice?.(node) });
  checkOperandCount(op, operands.length);
  const assigned = assignedOperands(node);
  const edges = operands.map(edgeIn).map((edge, i) => (assigned.includes(i) ? edge : scope.dereference(edge)));
  const attrs = attributesOf(node.attrs);
  // Seeds are reported once the whole graph is there: see seeds.ts.
  const notify: Notify = (code, message) => (code === 'random-seed' ? undefined : session.notify(code, message));
  const results = invoke(converter, {
    op,
    b: scope.b,
    edges,
    attrs,
    notify,
    node,
    scope,
    legacyState: session.options.legacyState,
  });
  return results.map((result) =>
    result instanceof Table && edges.length === 0 ? resources.table(node, result) : result,
  );
}

export const convert = (site: Site): readonly Slot[] => (CONTROL.get(site.node.op) ?? compute)(site);
