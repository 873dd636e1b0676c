// A group's members and an object's attributes, in each of the places where they may lie.
import { range } from '../../base/arrays.ts';
import { decodeText } from '../../base/bytes.ts';
import { type Cursor, textBeforeNull } from './cursor.ts';
import { FractalHeap, localHeap } from './heaps.ts';
import { treeLeaves, treeRecords } from './trees.ts';

type Member = [name: string, address: number];

/** III.C */
const SYMBOL = { nameOffset: 'address', header: 'address', cacheType: 4, reserved: 4, scratchPad: 16 } as const;

/** IV.A.2.r and III.B: a group in the original layout. Soft links have no address, and are left out. */
export function symbolTable(message: Cursor): Member[] {
  const { tree, heap } = message.fields({ tree: 'address', heap: 'address' });
  const names = localHeap(message.at(heap));
  return treeLeaves(message.at(tree), message.space.lengthSize).flatMap(({ child: node }) => {
    const { count } = node.expect('SNOD').fields({ version: 1, reserved: 1, count: 2 });
    return range(count).flatMap((): Member[] => {
      const { nameOffset = names.length, header } = node.fields(SYMBOL);
      return header === undefined ? [] : [[textBeforeNull(names.subarray(nameOffset)), header]];
    });
  });
}

const LINK_FLAGS = { nameSizeWidth: 3, creationOrder: 4, type: 8, characterSet: 16 };
const HARD_LINK = 0;

/** IV.A.2.g. Soft and external links are left out. */
export function readLink(link: Cursor): Member[] {
  const { flags } = link.fields({ version: 1, flags: 1 });
  const { type, nameSize } = link.fields({
    type: flags & LINK_FLAGS.type ? 1 : 0,
    creationOrder: flags & LINK_FLAGS.creationOrder ? 8 : 0,
    characterSet: flags & LINK_FLAGS.characterSet ? 1 : 0,
    nameSize: 1 << (flags & LINK_FLAGS.nameSizeWidth),
  });
  const name = decodeText(link.bytes(nameSize));
  return type === HARD_LINK ? [[name, link.at(link.address()).position]] : [];
}

const TRACKS_CREATION_ORDER = 1;

/** The messages that an object keeps in a heap. `idAt` is where a record of their index has its identifier. */
function denseMessages(info: Cursor, counterSize: number, idAt: number): Cursor[] {
  const { flags } = info.fields({ version: 1, flags: 1 });
  const { heap, index } = info.fields({
    counter: flags & TRACKS_CREATION_ORDER ? counterSize : 0,
    heap: 'address',
    index: 'address',
  });
  if (heap === undefined) return [];
  const objects = new FractalHeap(info.at(heap));
  return treeRecords(info.at(index)).map((record) => objects.find(record.skip(idAt)));
}

/** IV.A.2.c. A record starts with the hash of a name. */
export const denseLinks = (info: Cursor): Cursor[] => denseMessages(info, 8, 4);

/** IV.A.2.v */
export const denseAttributes = (info: Cursor): Cursor[] => denseMessages(info, 2, 0);
