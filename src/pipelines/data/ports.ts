// The inputs and outputs that files are read for and written from.
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { plural, sameName, suggestNames } from '../../base/text.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import { formatDims } from '../../runtime/tensors.ts';
import { describePort } from '../tensors.ts';

/** What `numpy.savez` calls an array that is given no name. The other files of one array give none either. */
export const UNNAMED = 'arr_0';

export interface DataPort extends Pick<Port, 'name' | 'quantization'> {
  readonly type: DType;
  /** Absent where the rank is unknown. A string is a size that may vary. */
  readonly dims?: readonly (number | string)[];
  /** That of a stream. It takes any length. */
  readonly timeAxis?: number;
  /** An array with no name is never meant for state. */
  readonly isState: boolean;
}

export type Ports = Record<'inputs' | 'outputs', readonly DataPort[]>;

export const describeType = ({ type, dims }: DataPort): string => type + (dims ? formatDims(dims) : '');

export const timed = (port: DataPort, timeAxis: number | undefined): DataPort =>
  timeAxis === undefined ? port : { ...port, timeAxis, dims: port.dims?.with(timeAxis, 'any length') };

export function portsOf(model: Model): Ports {
  const { stream, graph } = model;
  const states = stream?.states ?? model.kept ?? [];
  const side = (kind: 'input' | 'output', values: readonly Value[]) =>
    model[`${kind}s`].map(({ name, quantization }, i): DataPort => {
      const { type } = values[i];
      const dims = type.kind === 'tensor' && type.shape ? describePort(name, type).dims : undefined;
      return { name, quantization, type: type.dtype, dims, isState: states.some((state) => state[kind] === i) };
    });
  return {
    inputs: side('input', graph.params).map((port, i) =>
      timed(port, stream?.inputs.find(({ input }) => input === i)?.axis),
    ),
    outputs: side('output', graph.results).map((port, i) => {
      const timing = stream?.outputs.find(({ output }) => output === i);
      if (timing?.kind === 'stacked') return timed({ ...port, dims: port.dims && [1, ...port.dims] }, 0);
      return timed(port, timing && 'axis' in timing ? timing.axis : undefined);
    }),
  };
}

/** An array with no name is for the one input or output that has no other array. */
export function withPortNames<T>(
  all: Ports,
  side: 'input' | 'output',
  arrays: Iterable<readonly [string, T]>,
): [string, T][] {
  const given = [...arrays];
  const ports = all[`${side}s`].filter(({ isState }) => !isState).map(({ name }) => name);
  const left = ports.filter((port) => !given.some(([name]) => sameName(name, port)));
  return given.map(([name, array]) => {
    if (name !== UNNAMED || ports.some((port) => sameName(port, name))) return [name, array];
    if (left.length === 1) return [left[0], array];
    return fail('usage', `an array has no name, and the model has ${plural(ports.length, side)}`, {
      hint: ['Give it as NAME=FILE.npy, or save it with numpy.savez(FILE, NAME=array).', suggestNames('', ports)],
    });
  });
}
