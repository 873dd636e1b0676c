// Damage would mostly stop at a checksum. So the one that refused an input is made good, and the input is tried again.
// The error has both sums, and the stored one is found by its value, so this needs to know no format.

const word = (method) => (sum) => {
  const bytes = Buffer.alloc(4);
  bytes[method](sum);
  return bytes;
};
const SPELLINGS = [
  (sum) => Buffer.from(`${sum.toString(8).padStart(6, '0')}\0`),
  word('writeUInt32LE'),
  word('writeUInt32BE'),
];

/** Where to write which bytes, if the error is a checksum's. Of a zip archive's two copies, the last is read. */
export function repairFor({ files }, { cause }) {
  if (typeof cause?.stored !== 'number' || cause.stored >= 2 ** 32) return undefined;
  for (const spell of SPELLINGS) {
    for (const [name, bytes] of Object.entries(files)) {
      const at = Buffer.from(bytes).lastIndexOf(spell(cause.stored));
      if (at >= 0) return { name, at, bytes: [...spell(cause.actual)] };
    }
  }
  return undefined;
}

export function repaired(input, { name, at, bytes }) {
  const file = Buffer.from(input.files[name]);
  file.set(bytes, at);
  return { ...input, files: { ...input.files, [name]: file } };
}
