import { decodeText, readAll } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { TfliteFile } from '../../codec/tflite/file.ts';
import { itemAt, type SubGraph, type TensorInfo } from '../../codec/tflite/schema.ts';
import { dtypeOf } from '../../codec/tflite/tensors.ts';
import type { Port } from '../../ir/model.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';
import { STREAM_KEY } from '../../passes/streaming/metadata.ts';
import type { Importer } from '../common/importer.ts';
import { dimFrom } from '../common/inputs.ts';
import { orMark } from '../common/values.ts';
import { realTensor } from '../tf-ops/converter.ts';
import { convert } from './builtins/index.ts';
import { chooseEntry } from './entry.ts';
import type { TfliteOptions } from './options.ts';
import { initialValueOf, Program } from './program.ts';
import { quantizationOf } from './quantization.ts';
import { Scope } from './scope.ts';

function declaredType(info: TensorInfo, marksRanks: boolean): TensorType {
  const dims = info.shape_signature.length > 0 ? info.shape_signature : info.shape;
  const isUnranked = marksRanks && !info.has_rank && dims.length === 0;
  return tensorType(dtypeOf(info), isUnranked ? undefined : dims.map(dimFrom));
}

function portOf(name: string, info: TensorInfo): Port {
  const { scales = [], zeros = [] } = quantizationOf(info) ?? {};
  return scales.length === 1 ? { name, quantization: { scale: scales[0], zero: zeros[0] } } : { name };
}

/** A variable tensor keeps nothing from call to call if an operator makes it anew before any reads it. */
function keptTensors({ tensors, operators }: SubGraph): TensorInfo[] {
  const isMadeAnew = (index: number) => {
    const first = operators.find(({ inputs, outputs }) => inputs.includes(index) || outputs.includes(index));
    return first !== undefined && !first.inputs.includes(index);
  };
  return tensors.filter((info, index) => info.is_variable && !isMadeAnew(index));
}

/** Only what describes a stream is text that we know the meaning of. */
function metadataIn({ model }: TfliteFile): Map<string, string> {
  const stream = model.metadata.find(({ name }) => name === STREAM_KEY);
  return new Map(stream && [[STREAM_KEY, decodeText(readAll(itemAt(model.buffers, stream.buffer, 'buffer').data))]]);
}

export const importTflite: Importer<TfliteOptions> = async (files, session) => {
  const file = new TfliteFile(files.file ?? fail('io', 'a TFLite model is one file, and this is none'));
  const program = new Program(file, session);
  const { graph, inputs, outputs, operators } = chooseEntry(program);
  const scope = new Scope(program, convert, graph);

  for (const info of program.reachableFrom([graph]).flatMap(keptTensors))
    scope.keep(program.variable(info), initialValueOf(info));
  // Older files cannot tell a scalar from a tensor of unknown rank.
  const marksRanks = graph.tensors.some((info) => info.has_rank);
  for (const { name, edge } of inputs)
    scope.bind(edge, session.input(portOf(name, scope.info(edge)), declaredType(scope.info(edge), marksRanks)));

  scope.run(operators);
  for (const [variable, state] of program.states) state.final = scope.contentOf(variable);
  return session.finish(
    () =>
      outputs.map(({ name, edge }) => ({
        ...portOf(name, scope.info(edge)),
        value: orMark(() => realTensor(scope.read(edge, 'stored'))),
      })),
    { metadata: metadataIn(file) },
  );
};
