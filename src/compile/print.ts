// A whole program as text: its buffers, and the loop IR of its two functions.
import { formatShape } from '../ir/types.ts';
import { LoopPrinter } from '../loop-ir/print.ts';
import type { Program } from './program.ts';

export function printProgram({ prepare, run, addresses, arenaBytes }: Program): string {
  const printer = new LoopPrinter();
  const [running, preparing] = [run, prepare].map((block) => printer.block(block).map((line) => `  ${line}`));
  const buffers = printer.buffers.flatMap(({ name, buffer: { dtype, address, constant } }) => {
    const place = addresses.get(address);
    if (place === undefined) return [];
    const type = constant ? `${dtype}${formatShape(constant.dims)}` : dtype;
    return `${name}: ${type} at ${constant ? 'weights' : 'arena'} + ${printer.dim(place)}`;
  });
  const arena = arenaBytes === undefined ? [] : [`arena: ${arenaBytes} bytes`];
  return [...arena, ...buffers, '', 'prepare {', ...preparing, '}', '', 'run {', ...running, '}'].join('\n');
}
