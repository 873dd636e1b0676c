// A model as plain JSON, with all that a picture of it shows. It travels from a worker, or inside a page.
import type { SourceNode } from '../../base/errors.ts';

/** What decides an item's colour. */
export type Family =
  | 'port'
  | 'layer'
  | 'recurrent'
  | 'control'
  | 'activation'
  | 'normalization'
  | 'reduction'
  | 'shape'
  | 'unread'
  | 'other';

export interface Statistics {
  readonly min: number;
  readonly max: number;
  readonly mean: number;
  readonly deviation: number;
  /** The share of the elements that are zero. */
  readonly zeros: number;
  /** How many are infinite or NaN. The other figures leave those out. */
  readonly notFinite: number;
  /** Counts in equal bins from `min` to `max`. There is none where no element is finite. */
  readonly histogram: readonly number[];
}

interface Weights {
  readonly name?: string;
  readonly type: string;
  /** The first elements, as text. */
  readonly preview: string;
  readonly statistics?: Statistics;
}

export interface Operand {
  readonly role: string;
  /** The item that makes it, in the same block, and which of its results it is. */
  readonly from?: readonly [item: number, result: number];
  /** A constant is no item: it is shown where it is used. */
  readonly weights?: Weights;
}

export interface Result {
  readonly name?: string;
  readonly type: string;
  /** The short form that goes on a wire. */
  readonly label: string;
}

/** A node, an input or an output. */
export interface Item {
  /** Unique within its graph. */
  readonly id: number;
  readonly family: Family;
  readonly title: string;
  readonly subtitle: string;
  /** Short lines for the face of its box. */
  readonly lines: readonly string[];
  readonly attributes: readonly (readonly [name: string, value: string])[];
  readonly operands: readonly Operand[];
  readonly results: readonly Result[];
  readonly sources: readonly SourceNode[];
  /** Why it cannot be converted or compiled. */
  readonly obstacles: readonly string[];
  readonly blocks: readonly Block[];
}

/** A region. Each item comes after those that it reads. */
export interface Block {
  readonly title: string;
  readonly items: readonly Item[];
}

export interface Graph extends Block {
  /** Operators, those in regions too, and not constants. */
  readonly nodes: number;
}

export interface Diagram {
  readonly title: string;
  readonly format: string;
  /** As imported, and then as simplified where that was possible. */
  readonly graphs: readonly Graph[];
  /** What blocks the model and lies at no item. */
  readonly obstacles: readonly string[];
}

/** Every item of a block, those in regions after their owners. */
export const itemsIn = (block: Block): Item[] => block.items.flatMap((item) => [item, ...item.blocks.flatMap(itemsIn)]);

export const sourceKey = ({ name, op }: SourceNode): string => `${op}\n${name}`;
