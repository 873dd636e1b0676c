import { execFileSync } from 'node:child_process';

export const RATE = 16000;

/** The samples of a sentence, as espeak-ng says it. */
export function spoken(sentence) {
  const wav = execFileSync('espeak-ng', ['--stdout', sentence]);
  const step = wav.readUInt32LE(24) / RATE;
  const sample = (_, i) => wav.readInt16LE(44 + 2 * Math.floor(i * step)) / 2 ** 15;
  return Array.from({ length: (wav.length - 44) / 2 / step }, sample);
}
