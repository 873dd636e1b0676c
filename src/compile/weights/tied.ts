// An embedding table that is also a product's weights is kept once: its rows are looked up in the product's panels.
// One that is encoded stays so, in panels of its own if need be.
import { getOrInsert, range } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import { type Block, blocksOf, expressionsOf, type Statement } from '../../loop-ir/code.ts';
import type { Buffer, Expr, Load } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { buffersOf } from '../../loop-ir/parameters.ts';
import { loadsOf, substitute } from '../../loop-ir/transform.ts';
import type { Memory } from '../memory/buffers.ts';
import { type Table, tableFor } from './tables.ts';

/** The same load from the panels, if it lies within one row. */
function fromPanels(load: Load, { depth, row, stride: step }: Table, machine: Machine): Expr | undefined {
  const { index, offset, lanes, active, stride } = load;
  const [picked, length] = offset?.kind === 'apply' && offset.op === 'mul' ? offset.args : [];
  const position = dim.mod(index, depth);
  if (load.word || (offset && !(length?.kind === 'literal' && length.value === depth))) return undefined;
  if (stride !== undefined || !dim.provedAtMost(dim.add(position, active ?? lanes), depth)) return undefined;
  const first = e.size(dim.floorDiv(index, depth));
  const at = row(picked ? e.add(first, picked) : first);
  const start = at(position);
  if (lanes === 1) return start;
  if (step && machine.stridedAccess && start.kind === 'load') return e.load({ ...start, stride: step, active }, lanes);
  // A lane that does not count repeats the last that does.
  const last = dim.sub(active ?? lanes, 1);
  return e.pack(range(lanes).map((lane) => e.cast(at(dim.add(position, dim.min(lane, last))), load.dtype)));
}

/** The tables that are only looked up. A product needs its operands where it expects them. */
function tablesIn(root: Block, memory: Memory, machine: Machine): Map<Buffer, Table> {
  const tables = new Map<Buffer, Table | false>();
  const tableOf = (buffer: Buffer) => getOrInsert(tables, buffer, () => tableFor(memory, buffer) ?? false);
  const visit = (statement: Statement): void => {
    const isProduct = statement.kind === 'kernel' && statement.template === 'product';
    if (isProduct || statement.kind === 'prefetch')
      for (const buffer of buffersOf(statement)) tables.set(buffer, false);
    if (statement.kind === 'kernel' && !buffersOf(statement).some(tableOf)) return;
    for (const load of expressionsOf(statement).flatMap(loadsOf)) {
      const table = tableOf(load.buffer);
      if (table && !fromPanels(load, table, machine)) tables.set(load.buffer, false);
    }
    for (const inner of blocksOf(statement)) inner.forEach(visit);
  };
  root.forEach(visit);
  return new Map([...tables].flatMap(([buffer, table]) => (table ? [[buffer, table]] : [])));
}

export function tieWeights(block: Block, memory: Memory, machine: Machine): Block {
  const tables = tablesIn(block, memory, machine);
  if (tables.size === 0) return block;
  const redirected = (node: Expr) => {
    const table = node.kind === 'load' && tables.get(node.buffer);
    return table ? fromPanels(node, table, machine) : undefined;
  };
  const tied = (statement: Statement): Statement =>
    statement.kind === 'kernel' && !buffersOf(statement).some((buffer) => tables.has(buffer))
      ? statement
      : {
          ...statement,
          ...('value' in statement && { value: substitute(statement.value, new Map(), redirected) }),
          ...('body' in statement && { body: statement.body.map(tied) }),
          ...('otherwise' in statement && { otherwise: statement.otherwise.map(tied) }),
        };
  return block.map(tied);
}
