// An addon can work in the caller's own arrays. So a plain run reads its large inputs where they are, and grows each
// cache in the array that it returns: one copy of the past, where WebAssembly needs one in and one out.
import type { Borrower, Instance } from '../instance.ts';
import type { CacheCells } from '../manifest.ts';
import { arrayOf, type InputTensor, type NumericTensor, sizeOf } from '../tensors.ts';
import { copyStart, grownDims, LARGE } from './cache.ts';

/** Runs an instance that has accepted its feeds. Gives the outputs that lie in arrays of their own, by position. */
export function executeLending(instance: Instance, borrower: Borrower): Map<number, NumericTensor> {
  const { caches } = instance.manifest.cacheCells as CacheCells;
  const lent = instance.inputs.map(({ port, fed }, i) => {
    const { data, dims } = fed as InputTensor;
    const layout = caches.find(({ input }) => input === i);
    // A kernel may read narrower elements a word at a time, and so past their end.
    if (!layout) return port.type === 'float32' && data.length >= LARGE ? { data, dims } : undefined;
    const longer = grownDims(instance, layout, dims, 1);
    const size = sizeOf(longer);
    const memory = borrower.allocate(size * arrayOf(port).BYTES_PER_ELEMENT);
    const present = { type: port.type, data: new (arrayOf(port))(memory, 0, size), dims: longer };
    copyStart({ data, dims }, present, dims);
    instance.header[layout.capacityCell] = present.dims[layout.axis];
    return present;
  });
  borrower.borrow(lent.map((tensor) => tensor?.data));
  for (const [i, { port }] of instance.inputs.entries()) if (lent[i]) instance.header[port.cell] = ~i;
  // `prepare` gives them their own addresses back.
  instance.prepared = false;
  instance.execute(instance.inputs.filter((_, i) => !lent[i]));
  // A branch may have put an output somewhere else instead.
  const grown = caches.filter(({ input, output }) => instance.addressOf(instance.outputs[output].port) === ~input);
  return new Map(grown.map(({ input, output }) => [output, lent[input] as NumericTensor]));
}
