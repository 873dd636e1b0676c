// A step of a small cell is one chain of operations, each of which waits for the one before. Scans that do not depend on
// each other, such as the two directions of a layer, therefore share one loop, in which the processor overlaps their steps.
import { product, sum } from '../../base/arrays.ts';
import { Builder } from '../../ir/builder.ts';
import { erase, moveBefore, replaceUses } from '../../ir/edit.ts';
import { isPure, type Node, type Value } from '../../ir/graph.ts';
import { staticShape } from '../../ir/types.ts';
import { reversed } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { bound, type ScanLoop, scanLoop, stepsOf } from '../../passes/loops/loop.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

/** Of all the values in a joined step, weights included. More would not stay in the nearest cache. */
const MAX_ELEMENTS = 8192;
/** How many nodes are looked through. */
const MAX_DISTANCE = 64;

/** Moving another node across such a one changes neither a result nor where a size is measured. */
const mayBePassed = (node: Node<unknown>): boolean => isPure(node) && node.symbols.length === 0;

function elementsIn(scan: ops.ScanNode): number {
  const [body] = scan.regions;
  const nodes = body.nodes();
  if (!mayBePassed(scan) || nodes.some(({ regions }) => regions.length > 0)) return Infinity;
  const values = [...body.params, ...nodes.flatMap(({ outputs }) => outputs)];
  return sum(values.map(({ shape }) => product(staticShape(shape) ?? [Infinity])));
}

/** A later Scan to join this one with, and the nodes between the two that do not depend on the first. */
function partnerOf(first: ops.ScanNode): { second: ops.ScanNode; independent: Node[] } | undefined {
  const room = MAX_ELEMENTS - elementsIn(first);
  const steps = stepsOf(scanLoop(first));
  const dependent = new Set<Node<unknown> | undefined>([first]);
  const independent: Node[] = [];
  for (let node = first.next; node && node !== first.parent.end && room > 0; node = node.next) {
    if (!mayBePassed(node) || dependent.size + independent.length > MAX_DISTANCE) break;
    if (node.operands.some(({ producer }) => dependent.has(producer))) dependent.add(node);
    else if (!node.is(ops.Scan)) independent.push(node);
    else {
      const isAlike = stepsOf(scanLoop(node)) === steps && node.attrs.allow_empty === first.attrs.allow_empty;
      return isAlike && elementsIn(node) <= room ? { second: node, independent } : undefined;
    }
  }
  return undefined;
}

/** Gives the new Scan. One that ran backwards takes and gives its sequences reversed, which are views. */
function join(b: Builder, loops: readonly ScanLoop[]): Node {
  const inOrder = ({ reverse }: ScanLoop, sequence: Value) => (reverse ? reversed(b, sequence) : sequence);
  const state = loops.flatMap((loop) => loop.state);
  const operands = {
    state: state.map(({ operand }) => operand),
    sliced: loops.flatMap((loop) => loop.sliced.map(({ operand }) => inOrder(loop, operand))),
    allow_empty: loops[0].allow_empty,
  };
  const results = ops.buildScan(b, operands, (inner, now, slices) => {
    const params = [...state, ...loops.flatMap((loop) => loop.sliced)].map(({ param }) => param);
    const known = bound(loops.flatMap((loop) => loop.invariants));
    for (const [i, value] of [...now, ...slices].entries()) known.set(params[i], value);
    const copied = (group: 'state' | 'collected') =>
      loops.flatMap((loop) =>
        inner.transplant(
          loop.body,
          known,
          loop[group].map(({ result }) => result),
        ),
      );
    return { state: copied('state'), collected: copied('collected') };
  });
  for (const [i, { output }] of state.entries()) replaceUses(output, results.state[i]);
  const collected = loops.flatMap((loop) => loop.collected.map(({ output }) => ({ loop, output })));
  for (const [i, { loop, output }] of collected.entries()) replaceUses(output, inOrder(loop, results.collected[i]));
  return [...results.state, ...results.collected][0].producer as Node;
}

function joinFrom(first: Node): void {
  const found = first.is(ops.Scan) && !first.erased && first.outputs.length > 0 && partnerOf(first);
  if (!found) return;
  const scans = [first, found.second];
  for (const node of found.independent) moveBefore(node, first);
  const b = new Builder(first);
  const joined = b.from(
    scans.flatMap(({ sources }) => sources),
    () => join(b, scans.map(scanLoop)),
  );
  scans.forEach(erase);
  joinFrom(joined);
}

/** For a legalised graph. */
export const joinScans: Pass = (graph) => graph.allNodes().forEach(joinFrom);
