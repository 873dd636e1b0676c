// An embedding table that is also a product's weights is kept once: its rows are looked up in the product's panels.

import { range } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import { type Block, blocksOf, expressionsOf, type Statement } from '../../loop-ir/code.ts';
import type { Buffer, Expr, Load } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { loadsOf, substitute } from '../../loop-ir/transform.ts';

/** A table of shape [rows, depth], packed as [rows / width, depth, width]. */
export interface PackedTable {
  readonly panels: Buffer;
  readonly depth: number;
  readonly width: number;
}

/** The same load from the panels, if it lies within one row. */
function fromPanels(load: Load, { panels, depth, width }: PackedTable): Expr | undefined {
  const { index, offset, lanes, active, stride } = load;
  const [picked, step] = offset?.kind === 'apply' && offset.op === 'mul' ? offset.args : [];
  const column = dim.mod(index, depth);
  if (offset && !(step?.kind === 'literal' && step.value === depth)) return undefined;
  if (stride !== undefined || !dim.provedAtMost(dim.add(column, active ?? lanes), depth)) return undefined;
  const first = e.size(dim.floorDiv(index, depth));
  const row = picked ? e.add(first, picked) : first;
  const start = e.add(e.mul(e.div(row, width), depth * width), e.rem(row, width));
  const at = (lane: number) => ({ buffer: panels, index: dim.mul(dim.add(column, lane), width), offset: start });
  if (active !== undefined) return e.load({ ...at(0), stride: width, active }, lanes);
  return lanes === 1 ? e.load(at(0)) : e.pack(range(lanes).map((lane) => e.load(at(lane))));
}

/** Leaves in `tables` those that are only looked up. A product needs its operands where it expects them. */
function dropUnsuited(block: Block, tables: Map<Buffer, PackedTable>, inProduct = false): void {
  for (const statement of block) {
    for (const load of expressionsOf(statement).flatMap(loadsOf)) {
      const table = tables.get(load.buffer);
      if (table && (inProduct || statement.kind === 'prefetch' || !fromPanels(load, table))) tables.delete(load.buffer);
    }
    const isProduct = statement.kind === 'kernel' && statement.template === 'product';
    for (const inner of blocksOf(statement)) dropUnsuited(inner, tables, inProduct || isProduct);
  }
}

function mapValues(block: Block, change: (value: Expr) => Expr): Block {
  return block.map(
    (statement): Statement => ({
      ...statement,
      ...('value' in statement && { value: change(statement.value) }),
      ...('body' in statement && { body: mapValues(statement.body, change) }),
      ...('otherwise' in statement && { otherwise: mapValues(statement.otherwise, change) }),
    }),
  );
}

export function tieWeights(block: Block, packed: ReadonlyMap<Buffer, PackedTable>): Block {
  const tables = new Map(packed);
  if (tables.size > 0) dropUnsuited(block, tables);
  if (tables.size === 0) return block;
  const redirected = (node: Expr) => {
    const table = node.kind === 'load' && tables.get(node.buffer);
    return table ? fromPanels(node, table) : undefined;
  };
  return mapValues(block, (value) => substitute(value, new Map(), redirected));
}
