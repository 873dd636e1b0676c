// Reads dates with the compiled model, which needs no package:
//
//   unspool compile examples/dates/saved_model -o out/dates
//   node examples/dates/read.mjs out/dates ["a date" ...]
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const SAMPLES = ['Sunday, 20 July 1969', 'the 3rd of feb 2031', 'NOV 9, 1989', 'due 24.12.2027', '7/4/1976'];

const [folder = 'out/dates', ...given] = process.argv.slice(2);
const { load } = await import(pathToFileURL(resolve(folder, 'model.mjs')));
const model = await load();

for (const date of given.length > 0 ? given : SAMPLES) {
  // The model knows ASCII.
  const codes = Int32Array.from(date.replace(/[^ -~]/g, ' '), (character) => character.charCodeAt(0));
  const { digits, confidence } = model.run({ text: { data: codes, dims: [1, codes.length] } });
  const iso = digits.data.join('').replace(/(....)(..)(..)/, '$1-$2-$3');
  console.log(`${date.padEnd(24)} ${iso}  (${Math.round(100 * confidence.data[0])}% sure)`);
}
