import { fail } from '../../base/errors.ts';
import { plural } from '../../base/text.ts';
import type { Primitive } from '../../codec/cntk/composite.ts';
import type { Builder } from '../../ir/builder.ts';
import * as ops from '../../ops/index.ts';
import { Attributes } from '../common/attributes.ts';
import type { ImportSession } from '../common/session.ts';
import { Blocked, ValueTable } from '../common/values.ts';
import type { Converter } from './call.ts';
import { type Graph, outputUid, sourceNodeOf } from './graph.ts';
import { leaderOf, type Operand } from './operand.ts';
import { converterOf } from './primitives/index.ts';

/** CNTK converts a constant to the type of the data that it meets. */
function inOneType(b: Builder, operands: readonly Operand[]): Operand[] {
  const { dtype } = leaderOf(
    operands.toSorted((x, y) => Number(!!x.value.constant) - Number(!!y.value.constant)),
  ).value;
  return operands.map((x) =>
    x.value.constant && x.value.dtype !== dtype ? { ...x, value: ops.castTo(b, x.value, dtype) } : x,
  );
}

/** What the edges stand for in one region: the whole graph, or one step of a cycle. */
export class Scope {
  readonly graph: Graph;
  readonly session: ImportSession;
  readonly b: Builder;
  readonly values: ValueTable<string, Operand>;

  constructor(graph: Graph, session: ImportSession, b = session.b, values = new ValueTable<string, Operand>()) {
    this.graph = graph;
    this.session = session;
    this.b = b;
    this.values = values;
  }

  nested(b = this.b): Scope {
    return new Scope(this.graph, this.session, b, new ValueTable(this.values));
  }

  /** Imports one primitive, or records why not. `override` stands in for its converter. */
  run(node: Primitive, override?: Converter): void {
    const { b, graph } = this;
    const results = this.session.node(
      sourceNodeOf(node),
      b,
      () => {
        const { arity, convert } = override ?? converterOf(node.op);
        if (node.inputs.length < arity[0] || node.inputs.length > arity[1])
          fail('invalid-model', `it cannot take ${plural(node.inputs.length, 'operand')}`);
        const given = graph.inputsOf(node).map((edge) => this.values.get(edge));
        // Batch normalisation keeps float32 statistics for float16 data.
        const operands = node.op === 'BatchNormalization' ? given : inOneType(b, given);
        const attrs = new Attributes(node.attributes);
        attrs.ignore('customAttributes', 'newDynamicAxes');
        const converted = convert({ b, attrs, operands, node, graph }, ...operands);
        attrs.finish();
        return [converted].flat();
      },
      () => this.operandsOf([node]),
    );
    if (!results) this.block(node);
    for (const [i, result] of results?.entries() ?? []) this.values.set(outputUid(node, i), result);
  }

  block(node: Primitive): void {
    for (const edge of this.graph.outputsOf(node)) this.values.block(edge, this.session.blocked);
  }

  /** What there is of the operands of some nodes that could not be imported. */
  operandsOf(nodes: readonly Primitive[]): unknown[] {
    const entries = nodes.flatMap((node) => this.graph.inputsOf(node)).map((edge) => this.values.peek(edge));
    return entries.map((entry) => (entry instanceof Blocked ? entry : entry?.value));
  }
}
