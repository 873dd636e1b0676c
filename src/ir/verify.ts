import { assert } from '../base/errors.ts';
import { completeAttrs } from './attrs.ts';
import { cloneRegion } from './edit.ts';
import type { Node, Region, Value } from './graph.ts';
import { inferRegion } from './infer.ts';

function verifyLinks(region: Region): void {
  const defined = new Set<Value>(region.params);
  const nodes = [...region.nodes(), region.end];
  const present = new Set<Node>(nodes);
  for (const [position, node] of nodes.entries()) {
    const check = (condition: unknown, fault: string) =>
      assert(condition, `node ${position} (${node.op.name}) ${fault}`);
    check(!node.erased && node.parent === region && node.previous === nodes[position - 1], 'is wrongly linked');
    completeAttrs(node.op.name, node.op.attrs, node.attrs);
    for (const input of node.operands) {
      check(defined.has(input), 'reads a value that is not defined before it in its region');
      check(input.users.has(node), 'is missing from the users of an operand');
    }
    for (const output of node.outputs) {
      check(output.producer === node && output.region === region, 'has a result that belongs elsewhere');
      defined.add(output);
    }
    for (const inner of node.regions) {
      check(inner.owner === node, 'has a region that belongs elsewhere');
      verifyLinks(inner);
    }
  }
  for (const value of defined) {
    for (const user of value.users) {
      assert(present.has(user) && user.inputs.includes(value), `a value lists a ${user.op.name} that does not use it`);
    }
  }
}

/** Checks that a graph is well linked, in order, closed and well typed. It changes nothing. */
export function verify(region: Region): void {
  verifyLinks(region);
  inferRegion(
    cloneRegion(region),
    region.params.map((param) => param.type),
  );
}
