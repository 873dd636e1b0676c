// Splits bytecode into instructions, as one version of Python would.
import { damaged } from './marshal.ts';
import { MINORS, OPCODE_TABLE } from './opcode-table.ts';

export interface Instruction {
  readonly name: string;
  readonly argument: number;
}

/** In Python 3.5, the opcodes from this one on have two bytes of argument, and the others none. */
const FIRST_WITH_ARGUMENT = 90;

const ROWS = OPCODE_TABLE.split('\n').map((row) => row.split(' '));

const opcodesOf = (minor: number) =>
  new Map(
    ROWS.map(([name, ...cells]) => {
      const [opcode, caches = 0] = cells[MINORS.indexOf(minor)].split('+').map(Number);
      return [opcode, { name, caches }];
    }),
  );

/** Fails unless every opcode is one of that version's, and has its cache entries after it. */
export function instructionsIn(bytecode: Uint8Array, minor: number): Instruction[] {
  const opcodes = opcodesOf(minor);
  const instructions: Instruction[] = [];
  let extension = 0;
  let at = 0;
  const take = (length: number) => {
    at += length;
    return at > bytecode.length ? damaged() : bytecode.subarray(at - length, at);
  };
  while (at < bytecode.length) {
    const [opcode] = take(1);
    const { name, caches } = opcodes.get(opcode) ?? damaged();
    const width = minor > 5 ? 1 : opcode < FIRST_WITH_ARGUMENT ? 0 : 2;
    const argument = take(width).reduceRight((high, byte) => high * 256 + byte, extension);
    if (take(2 * caches).some(Boolean)) damaged();
    extension = name === 'EXTENDED_ARG' ? argument : 0;
    if (name !== 'EXTENDED_ARG') instructions.push({ name, argument });
  }
  return minor < 11 || instructions.some(({ name }) => name === 'RESUME') ? instructions : damaged();
}
