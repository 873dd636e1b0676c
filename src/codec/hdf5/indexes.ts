// The trees and heaps in which HDF5 keeps a group's members, an object's attributes and a dataset's chunks.
import { range } from '../../base/arrays.ts';
import { type Cursor, damaged, textBeforeNull, unsupported, visitOnce } from './cursor.ts';

/** The entries of the leaves of a version 1 B-tree. */
export function treeLeaves(root: Cursor, keySize: number): { key: Cursor; child: Cursor }[] {
  const [nodes, seen, leaves] = [[root], new Set<number>(), []] as [
    Cursor[],
    Set<number>,
    ReturnType<typeof treeLeaves>,
  ];
  for (const node of nodes) {
    visitOnce(seen, node);
    const [level, count] = [node.expect('TREE').skip(1).uint(1), node.uint(2)];
    node.skip(2 * node.space.addressSize);
    for (let i = 0; i < count; i++) {
      const [key, child] = [node.split(keySize), node.at(node.address())];
      if (level > 0) nodes.push(child);
      else leaves.push({ key, child });
    }
  }
  return leaves;
}

/** The members of a group in the original layout, by name. Soft links have no address, and are left out. */
export function symbolTable(message: Cursor): [name: string, address: number][] {
  const { lengthSize, addressSize } = message.space;
  const [tree, heap] = [message.at(message.address()), message.at(message.address())];
  const size = heap.expect('HEAP').skip(4).length();
  const names = heap.at(heap.skip(lengthSize).address()).bytes(size);
  return treeLeaves(tree, lengthSize).flatMap(({ child }) =>
    range(child.expect('SNOD').skip(2).uint(2)).flatMap((): [string, number][] => {
      const entry = child.split(2 * addressSize + 24);
      const [name, address] = [textBeforeNull(names.subarray(entry.uint(addressSize))), entry.address()];
      return address === undefined ? [] : [[name, address]];
    }),
  );
}

const bytesToCount = (most: number): number => Math.floor(Math.log2(Math.max(most, 1)) / 8) + 1;
/** A signature, a version, a type and a checksum. */
const NODE_OVERHEAD = 10;

/** The records of a version 2 B-tree. */
function treeRecords(header: Cursor): Cursor[] {
  const [nodeSize, recordSize, height] = [header.expect('BTHD').skip(2).uint(4), header.uint(2), header.uint(2)];
  if (recordSize === 0 || height > 8) damaged('an index is malformed');
  const root = header.skip(2).address();
  // A pointer holds counts in as few bytes as the fullest node and subtree would need.
  const totals = [Math.floor((nodeSize - NODE_OVERHEAD) / recordSize)];
  const totalSize = (depth: number) => (depth > 1 ? bytesToCount(totals[depth - 1]) : 0);
  for (const depth of range(height, 1)) {
    const pointer = header.space.addressSize + bytesToCount(totals[0]) + totalSize(depth);
    const most = Math.floor((nodeSize - NODE_OVERHEAD - pointer) / (recordSize + pointer));
    totals.push((most + 1) * totals[depth - 1] + most);
  }
  const nodes = root === undefined ? [] : [{ node: header.at(root), count: header.uint(2), depth: height }];
  const [records, seen] = [[] as Cursor[], new Set<number>()];
  for (const { node, count, depth } of nodes) {
    visitOnce(seen, node);
    if (count * recordSize > Math.min(nodeSize, node.space.source.size)) damaged('an index is malformed');
    node.expect(depth > 0 ? 'BTIN' : 'BTLF').skip(2);
    for (let i = 0; i < count; i++) records.push(node.split(recordSize));
    for (let i = 0; depth > 0 && i <= count; i++) {
      nodes.push({ node: node.at(node.address()), count: node.uint(bytesToCount(totals[0])), depth: depth - 1 });
      node.skip(totalSize(depth));
    }
  }
  return records;
}

/** Reads the header of a fractal heap, and gives the function that finds an object from its identifier. */
function fractalHeap(header: Cursor): (id: Cursor) => Cursor {
  const { addressSize, lengthSize } = header.space;
  if (header.expect('FRHP').skip(3).uint(2) > 0) unsupported('a compressed heap');
  const hugeIndex = header.skip(5 + lengthSize).address();
  const [width, first, largest] = [header.skip(9 * lengthSize + addressSize).uint(2), header.length(), header.length()];
  const [offsetSize, root, rootRows] = [Math.ceil(header.uint(2) / 8), header.skip(2).address(), header.uint(2)];
  if (width === 0 || first === 0) damaged('a heap is malformed');
  const findHuge = (key: number) => {
    const records = treeRecords(header.at(hugeIndex));
    const record = records.find((entry) => entry.at(entry.position + addressSize + lengthSize).length() === key);
    return header.at(record?.address());
  };
  return (id) => {
    const kind = id.uint(1) >> 4;
    if (kind !== 0) return kind === 1 ? findHuge(id.uint(4)) : id;
    let [block, offset] = [header.at(root), id.uint(offsetSize)];
    // Each row of a table has `width` blocks, twice as large as those of the row before, from the third on.
    for (let indirect = rootRows > 0, depth = 0; indirect; depth++) {
      if (depth > 64) damaged('a heap is malformed');
      let [row, size] = [0, first];
      for (; offset >= width * size; row++) [offset, size] = [offset - width * size, row === 0 ? size : 2 * size];
      const entry = row * width + Math.floor(offset / size);
      block.expect('FHIB').skip(1 + offsetSize + (1 + entry) * addressSize);
      [block, offset, indirect] = [block.at(block.address()), offset % size, size > largest];
    }
    return block.skip(offset);
  };
}

/**
 * The links or attributes that an object keeps outside its header, from its message about them.
 * `counterSize` is the width of that message's optional counter, and `idAt` is where a record has its identifier.
 */
export function denseMessages(info: Cursor, counterSize: number, idAt: number): Cursor[] {
  const heap = info.skip(info.skip(1).uint(1) & 1 ? counterSize : 0).address();
  if (heap === undefined) return [];
  const find = fractalHeap(info.at(heap));
  return treeRecords(info.at(info.address())).map((record) => find(record.skip(idAt)));
}
