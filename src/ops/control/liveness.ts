// Which values some others depend on. It looks into loops and branches, whose results need not depend on all their operands.
import { hasEffect, type Node, type Region, type Value } from '../../ir/graph.ts';
import { If, Scan, While } from './control.ts';
import { type LoopParts, scanParts, whileParts } from './regions.ts';

/** A value that a region gives, and the parameter that takes it the next time round. */
export interface Carried {
  readonly param: Value;
  readonly result: Value;
}

function liveOperandsOfLoop(loop: LoopParts, tests: readonly Value[], live: ReadonlySet<Value>): Value[] {
  const wanted = [...loop.state, ...loop.collected].filter(({ output }) => live.has(output));
  const inside = liveValues(loop.body, [...tests, ...wanted.map(({ result }) => result)], loop.state);
  // A loop of no steps gives back its first state.
  const state = loop.state.filter(({ param, output }) => inside.has(param) || live.has(output));
  return [...state, ...loop.invariants.filter(({ param }) => inside.has(param))].map(({ operand }) => operand);
}

function liveOperands(node: Node<unknown>, live: ReadonlySet<Value>): Value[] {
  if (node.is(Scan)) {
    const loop = scanParts(node);
    return [...loop.sliced.map(({ operand }) => operand), ...liveOperandsOfLoop(loop, [], live)];
  }
  if (node.is(While)) {
    const loop = whileParts(node);
    const bounds = loop.limit ? [loop.limit, loop.condition] : [loop.condition];
    return [...bounds, ...liveOperandsOfLoop(loop, [loop.nextCondition], live)];
  }
  if (node.op !== If) return node.operands;
  const [condition, ...captured] = node.operands;
  const read = node.regions.flatMap((branch) => {
    const wanted = branch.results.filter((_, i) => live.has(node.outputs[i]));
    const inside = liveValues(branch, wanted);
    return captured.filter((_, i) => inside.has(branch.params[i]));
  });
  return [condition, ...read];
}

/** The values of a region that `roots` or an effect depend on, now or after any number of rounds. */
export function liveValues(region: Region, roots: readonly Value[], carried: readonly Carried[] = []): Set<Value> {
  const live = new Set(roots);
  const nodes = region.nodes().reverse();
  for (;;) {
    for (const node of nodes) {
      if (!hasEffect(node) && !node.outputs.some((output) => live.has(output))) continue;
      for (const operand of liveOperands(node, live)) live.add(operand);
    }
    const next = carried.filter(({ param, result }) => live.has(param) && !live.has(result));
    if (next.length === 0) return live;
    for (const { result } of next) live.add(result);
  }
}
