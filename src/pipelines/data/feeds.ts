// Fits what files hold to a model's inputs and outputs.
import { type DType, isFloat, isInteger } from '../../base/dtype.ts';
import { fail, locate } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import { Tensor } from '../../base/tensor.ts';
import { sameName, suggestNames } from '../../base/text.ts';
import type { Sound } from '../../codec/media/wav.ts';
import { type Feeds, type Results, toOutput } from '../tensors.ts';
import type { Content, Data } from './contents.ts';
import { tensorOfListed } from './json.ts';
import type { DataFlags } from './options.ts';
import { tensorOfPicture } from './pictures.ts';
import { type DataPort, type Ports, UNNAMED, withPortNames } from './ports.ts';
import { mixedDown, takesChannels, tensorOfSound } from './sound.ts';
import { namedColumns, tensorOfTable } from './tables.ts';

/** Hears of what is done to the data on its way. */
export interface Listener {
  tell(notice: Pick<Notice, 'level' | 'message'>): void;
}

interface Context {
  readonly flags: DataFlags;
  readonly listener: Listener;
}

/** NumPy makes float64 and int64 unless told otherwise. So a float may be rounded, and an integer narrowed if it fits. */
function conformed(array: Tensor, wanted: DType): Tensor {
  const isAlike = [isFloat, isInteger].some((isKind) => isKind(array.dtype) && isKind(wanted));
  if (!isAlike || array.dtype === wanted) return array;
  const before = array.values();
  const cast = Tensor.of(wanted, array.dims, before);
  const isExact = () => Array.from(cast.values()).every((value, i) => BigInt(value) === BigInt(before[i]));
  return isFloat(wanted) || isExact() ? cast : array;
}

function fittedSound(sound: Sound, port: DataPort, { flags, listener }: Context): Tensor {
  if (!flags.sampleRate)
    listener.tell({
      level: 'warning',
      message: `'${port.name}' gets sound at ${sound.rate} Hz, as its file has it. If the model was made for another rate, give ${option('sampleRate')}.`,
    });
  if (takesChannels(port, sound, flags)) return tensorOfSound(sound, port, flags);
  listener.tell({ level: 'note', message: `'${port.name}' gets the mean of ${sound.channels.length} channels` });
  return tensorOfSound(mixedDown(sound), port, flags);
}

function fitted(content: Content, port: DataPort, context: Context): Tensor {
  switch (content.kind) {
    case 'tensor':
      return content;
    case 'listed':
      return tensorOfListed(content, port.type);
    case 'table':
      return tensorOfTable(content.rows, port, context.flags);
    case 'picture':
      return tensorOfPicture(content.pixels, port, context.flags);
    case 'sound':
      return fittedSound(content.sound, port, context);
  }
}

/** Under the ports' names. A table whose header names some ports has a column for each. */
export function namedData(ports: Ports, side: 'input' | 'output', data: Data): Data {
  const entries = [...data].flatMap(([name, { file, content }]) => {
    const columns = name === UNNAMED && content.kind === 'table' ? namedColumns(content.rows, ports[`${side}s`]) : [];
    if (columns.length === 0) return [[name, { file, content }] as const];
    return columns.map(([title, rows]) => [title, { file, content: { kind: 'table', rows } as Content }] as const);
  });
  return new Map(withPortNames(ports, side, entries));
}

function tensorsFor(ports: Ports, side: 'input' | 'output', data: Data, context: Context) {
  const all = ports[`${side}s`];
  return [...namedData(ports, side, data)].map(([name, { file, content }]) => {
    const port = all.find((each) => sameName(each.name, name));
    if (!port && content instanceof Tensor) return { name, tensor: content };
    if (!port)
      fail('unknown-name', `the model has no ${side} '${name}'`, {
        file,
        hint: suggestNames(
          name,
          all.map((each) => each.name),
        ),
      });
    try {
      return { name, port, tensor: fitted(content, port, context) };
    } catch (error) {
      throw locate(error, { file });
    }
  });
}

export function feedsFor(ports: Ports, data: Data, flags: DataFlags, listener: Listener): Feeds {
  const feeds = tensorsFor(ports, 'input', data, { flags, listener }).map(({ name, port, tensor }) => {
    const feed = conformed(tensor, port?.type ?? tensor.dtype);
    if (feed !== tensor)
      listener.tell({
        level: 'note',
        message: `the input '${name}' is ${tensor.dtype}, and is read as ${feed.dtype}`,
      });
    // An array of bytes need not be text.
    return [name, feed.dtype === 'string' && port?.type === 'string' ? feed : toOutput(feed)];
  });
  return Object.fromEntries(feeds);
}

export const expectedOf = (ports: Ports, data: Data, flags: DataFlags, listener: Listener): Results =>
  Object.fromEntries(
    tensorsFor(ports, 'output', data, { flags, listener }).map(({ name, tensor }) => [name, toOutput(tensor)]),
  );
