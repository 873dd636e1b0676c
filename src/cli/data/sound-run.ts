// A run that writes sound. Where the model takes one channel, each of a file's is a run of its own.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { quoteAll, sameName } from '../../base/text.ts';
import type { Sound } from '../../codec/media/wav.ts';
import type { Content, Data } from '../../pipelines/data/contents.ts';
import { namedData } from '../../pipelines/data/feeds.ts';
import type { DataFlags } from '../../pipelines/data/options.ts';
import type { Ports } from '../../pipelines/data/ports.ts';
import { channelsOf, followedBySilence, soundOf, takesChannels } from '../../pipelines/data/sound.ts';
import { type Output, onlyOf } from './write.ts';

const soundsIn = (data: Data): [string, Sound][] =>
  [...data].flatMap(([name, { content }]) => (content.kind === 'sound' ? [[name, content.sound]] : []));

/** The data of each run. `delay` is that of a stream. */
export function runsForSound(given: Data, ports: Ports, delay: number, flags: DataFlags): Data[] {
  const data = namedData(ports, 'input', given);
  const countOf = (name: string, sound: Sound) => {
    const port = ports.inputs.find((input) => sameName(input.name, name));
    return port && !takesChannels(port, sound, flags) ? sound.channels.length : 1;
  };
  const counts = soundsIn(data).map(([name, sound]) => countOf(name, sound));
  if (new Set(counts.filter((count) => count > 1)).size > 1)
    fail('invalid-input', 'the sounds differ in their channels');
  return range(Math.max(1, ...counts)).map((channel) => {
    const entries = [...data].map(([name, { file, content }]): [string, { file: string; content: Content }] => {
      if (content.kind !== 'sound') return [name, { file, content }];
      const { sound } = content;
      const own = countOf(name, sound) > 1 ? { ...sound, channels: [sound.channels[channel]] } : sound;
      return [name, { file, content: { ...content, sound: followedBySilence(own, delay, flags) } }];
    });
    return new Map(entries);
  });
}

function channelsAmong(outputs: readonly Output[]): Float32Array[] {
  const sounds = outputs.flatMap(({ port, tensor }) => {
    const channels = channelsOf(tensor, port);
    return channels ? { port, channels } : [];
  });
  if (sounds.length > 0) return onlyOf(sounds, 'wav').channels;
  return fail('usage', `none of the outputs is sound: ${quoteAll(outputs.map(({ port }) => port.name))}`, {
    hint: 'A model that gives a window at a time needs --overlap-add, and one that gives spectra --stft.',
  });
}

export async function encodeSound(
  runs: readonly (readonly Output[])[],
  data: Data,
  delay: number,
  flags: DataFlags,
): Promise<Uint8Array> {
  const { encodeWav } = await import('../../codec/media/wav.ts');
  return encodeWav(soundOf(runs.flatMap(channelsAmong), soundsIn(data)[0]?.[1], delay, flags));
}
