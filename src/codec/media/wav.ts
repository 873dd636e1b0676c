// WAV files. The library reads the chunks, and leaves the samples as they are stored.
import wavefile from 'wavefile/dist/wavefile.js';
import { dataViewOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { decodeWith } from './damage.ts';

export interface Sound {
  /** From -1 to 1, and all of one length. */
  readonly channels: readonly Float32Array[];
  readonly rate: number;
  /** Whether 16-bit integers would hold less. */
  readonly isDeep: boolean;
}

const ENCODINGS = { integer: 1, float: 3, aLaw: 6, muLaw: 7, extensible: 0xfffe };
/** A program that writes to a pipe cannot know the length, and claims about this much. */
const UNKNOWN_LENGTH = 0x7fff0000;

function sampleReader(view: DataView, width: number, isFloat: boolean, isLittle: boolean): (at: number) => number {
  if (isFloat) return width === 4 ? (at) => view.getFloat32(at, isLittle) : (at) => view.getFloat64(at, isLittle);
  if (width === 1) return (at) => view.getUint8(at) / 128 - 1;
  // Samples fill their bytes from the top, and float32 holds the first three.
  const top = (at: number) => view.getInt16(isLittle ? at + width - 2 : at, isLittle) / 2 ** 15;
  return width === 2 ? top : (at) => top(at) + view.getUint8(isLittle ? at + width - 3 : at + 2) / 2 ** 23;
}

export function decodeWav(bytes: Uint8Array): Sound {
  const file = decodeWith('WAV', () => new wavefile.WaveFile(bytes));
  const { fmt, data } = file;
  if (data.chunkSize > data.samples.length && data.chunkSize < UNKNOWN_LENGTH)
    fail(
      'invalid-input',
      `the WAV file is cut off: it has ${data.samples.length} of its ${data.chunkSize} bytes of sound`,
    );
  const encoding = fmt.audioFormat === ENCODINGS.extensible ? fmt.subformat[0] & 0xffff : fmt.audioFormat;
  const { numChannels: count, sampleRate: rate, bitsPerSample: bits } = fmt;
  const length = Math.floor(Math.min(data.chunkSize, data.samples.length) / fmt.blockAlign);
  const isFloat = encoding === ENCODINGS.float;
  const isCompanded = encoding === ENCODINGS.aLaw || encoding === ENCODINGS.muLaw;
  if (encoding !== ENCODINGS.integer && !isFloat && !isCompanded)
    fail('unsupported', `the WAV file is compressed, with the encoding ${encoding}`, { hint: 'Save it as PCM.' });
  if (
    !(count > 0 && bits > 0) ||
    fmt.blockAlign % count > 0 ||
    (8 * fmt.blockAlign) / count < bits ||
    (isFloat && bits % 32 > 0)
  )
    fail('invalid-input', 'the WAV file is damaged: its header contradicts itself');
  if (length === 0) fail('invalid-input', 'the WAV file holds no sound');
  const width = isCompanded ? 2 : fmt.blockAlign / count;
  if (isCompanded) decodeWith('WAV', () => (encoding === ENCODINGS.aLaw ? file.fromALaw() : file.fromMuLaw()));
  const { samples } = file.data;
  const sampleAt = sampleReader(dataViewOf(samples), width, isFloat, file.container !== 'RIFX');
  const channels = Array.from({ length: count }, (_, channel) =>
    new Float32Array(length).map((_, i) => sampleAt((i * count + channel) * width)),
  );
  return { channels, rate, isDeep: width > 2 };
}

/** In 16 bits, unless that would lose depth or clip. */
export function encodeWav({ channels, rate, isDeep }: Sound): Uint8Array {
  const count = channels.length;
  const samples = new Float32Array(count * channels[0].length).map(
    (_, i) => channels[i % count][Math.floor(i / count)],
  );
  const file = new wavefile.WaveFile();
  if (isDeep || !samples.every((sample) => Math.abs(sample) <= 1)) file.fromScratch(count, rate, '32f', samples);
  else
    file.fromScratch(
      count,
      rate,
      '16',
      new Int16Array(samples.map((x) => Math.min(Math.round(x * 2 ** 15), 2 ** 15 - 1))),
    );
  return file.toBuffer();
}
