// The B-trees that index a group's members, an object's attributes and a dataset's chunks.
import { range } from '../../base/arrays.ts';
import { CHECKSUM_BYTES, type Cursor, damaged, visitOnce } from './cursor.ts';

export interface Leaf {
  readonly key: Cursor;
  readonly child: Cursor;
}

/**
 * III.A.1: the entries at level 0 of a version 1 B-tree.
 *
 *     TREE, level 1:  key  child  key  child  key
 *                            │
 *     TREE, level 0:        key  child  key  child  key
 *                                  │
 *                                a chunk, or a node of a symbol table
 */
export function treeLeaves(root: Cursor, keySize: number): Leaf[] {
  const nodes = [root];
  const seen = new Set<number>();
  const leaves: Leaf[] = [];
  for (const node of nodes) {
    visitOnce(seen, node);
    const { level, count } = node
      .expect('TREE')
      .fields({ type: 1, level: 1, count: 2, left: 'address', right: 'address' });
    for (let i = 0; i < count; i++) {
      const key = node.split(keySize);
      const child = node.at(node.address());
      if (level > 0) nodes.push(child);
      else leaves.push({ key, child });
    }
  }
  return leaves;
}

const TREE_HEADER = {
  version: 1,
  type: 1,
  nodeSize: 4,
  recordSize: 2,
  height: 2,
  splitPercent: 1,
  mergePercent: 1,
  root: 'address',
  rootCount: 2,
  total: 'length',
} as const;
/** A signature, a version, a type and a checksum. */
const NODE_OVERHEAD = 6 + CHECKSUM_BYTES;
const MAX_HEIGHT = 8;

const bytesToCount = (most: number): number => Math.floor(Math.log2(Math.max(most, 1)) / 8) + 1;

/**
 * The layout of a pointer to a child, by the depth of that child. Its counts, of the child's own records and of all
 * below it, take as few bytes as the fullest node and subtree would need.
 */
function pointerLayouts(nodeSize: number, recordSize: number, height: number, addressSize: number) {
  let most = Math.floor((nodeSize - NODE_OVERHEAD) / recordSize);
  const count = bytesToCount(most);
  return range(height).map((depth) => {
    const total = depth > 0 ? bytesToCount(most) : 0;
    const pointerSize = addressSize + count + total;
    const inParent = Math.floor((nodeSize - NODE_OVERHEAD - pointerSize) / (recordSize + pointerSize));
    most = (inParent + 1) * most + inParent;
    return { child: 'address', count, total } as const;
  });
}

/**
 * III.A.2: the records of a version 2 B-tree.
 *
 *     BTHD ─ BTIN:  record  record  pointer  pointer  pointer  checksum
 *                                      │
 *                                    BTLF:  record  record  record  checksum
 */
export function treeRecords(header: Cursor): Cursor[] {
  const start = header.position;
  const { nodeSize, recordSize, height, root, rootCount } = header.expect('BTHD').fields(TREE_HEADER);
  header.verify(start);
  if (recordSize === 0 || height > MAX_HEIGHT) damaged('an index is malformed');
  const pointers = pointerLayouts(nodeSize, recordSize, height, header.space.addressSize);
  const nodes = root === undefined ? [] : [{ node: header.at(root), count: rootCount, depth: height }];
  const records: Cursor[] = [];
  const seen = new Set<number>();
  for (const { node, count, depth } of nodes) {
    visitOnce(seen, node);
    if (count * recordSize > Math.min(nodeSize, node.space.source.size)) damaged('an index is malformed');
    const nodeStart = node.position;
    node.expect(depth > 0 ? 'BTIN' : 'BTLF').fields({ version: 1, type: 1 });
    for (let i = 0; i < count; i++) records.push(node.split(recordSize));
    for (let i = 0; depth > 0 && i <= count; i++) {
      const pointer = node.fields(pointers[depth - 1]);
      nodes.push({ node: node.at(pointer.child), count: pointer.count, depth: depth - 1 });
    }
    node.verify(nodeStart);
  }
  return records;
}
