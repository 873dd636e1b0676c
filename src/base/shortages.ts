import { UnspoolError } from './errors.ts';

/** What the engine says when the machine runs out of something. It gives these errors no codes. */
const SHORTAGES: readonly (readonly [said: RegExp, reason: string, hint: string])[] = [
  [
    /^WebAssembly\..*(could not allocate memory|out of memory)/i,
    'WebAssembly cannot get its memory',
    "Each loaded model reserves 10 GB of addresses, so a page holds about 120: release or dispose of those that you no longer need. In Node, lift 'ulimit -v', or set NODE_OPTIONS=--disable-wasm-trap-handler.",
  ],
  [
    /allocation failed|failed to allocate|out of memory|\bENOMEM\b/i,
    'there is not enough memory',
    "Free some, lift any 'ulimit -v', or give the model smaller inputs.",
  ],
  [
    /^invalid string length|^cannot create a string longer/i,
    'a text would be longer than the 512 MiB that JavaScript allows',
    'Use a form of the model that keeps its weights in a binary file.',
  ],
];

/** Our own error, where what the engine threw is no fault of the model's or of ours. */
export function shortageIn(thrown: unknown): UnspoolError | undefined {
  if (thrown instanceof UnspoolError) return thrown.code === 'limit' && shortageIn(thrown.cause) ? thrown : undefined;
  if (!(thrown instanceof Error)) return undefined;
  const [, reason, hint] = SHORTAGES.find(([said]) => said.test(thrown.message)) ?? [];
  return reason === undefined ? undefined : new UnspoolError('limit', reason, { hint, cause: thrown });
}
