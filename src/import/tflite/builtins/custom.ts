// Operators that are not builtins: TensorFlow's own ("Flex"), and the custom ones that the interpreter comes with.
import { decodeText } from '../../../base/bytes.ts';
import { fail } from '../../../base/errors.ts';
import { decodeFlexBuffer, type FlexValue } from '../../../codec/flatbuffer/flexbuffer.ts';
import { decode } from '../../../codec/protobuf/decode.ts';
import { NodeDef } from '../../../codec/tensorflow/graph-schema.ts';
import { Attributes } from '../../common/attributes.ts';
import { attributesOf } from '../../tf-ops/attributes.ts';
import { checkOperandCount, invoke } from '../../tf-ops/converter.ts';
import { LISTS } from '../../tf-ops/lists.ts';
import { OPERATORS } from '../../tf-ops/operators/index.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { detectionPostProcess } from './detection.ts';
import { like } from './tensorflow.ts';

const optionsOf = ({ scope, operator }: Call): FlexValue =>
  decodeFlexBuffer(scope.program.file.customOptionsOf(operator));

export function namedOptions(call: Call): Map<string, FlexValue> {
  const given = optionsOf(call);
  return given instanceof Map ? given : fail('invalid-model', "the operator's options have no names");
}

/** An operator that has to read all of its options. Those that start with `_` are notes of the converter's. */
export const withOptions =
  (convert: (call: Call, attrs: Attributes) => ReturnType<Converter>): Converter =>
  (call) => {
    const attrs = new Attributes([...namedOptions(call)].filter(([name]) => !name.startsWith('_')));
    const results = convert(call, attrs);
    attrs.finish();
    return results;
  };

export const CUSTOM: Converters = {
  TFLite_Detection_PostProcess: withOptions(detectionPostProcess),
  AudioSpectrogram: like('AudioSpectrogram', (call) => Object.fromEntries(namedOptions(call))),
  Mfcc: like('Mfcc', (call) => Object.fromEntries(namedOptions(call))),
};

/** The options of a Flex operator are its name and its NodeDef. */
export function flex(op: string): Converter | undefined {
  const converter = OPERATORS.get(op) ?? (Object.hasOwn(LISTS, op) ? LISTS[op] : undefined);
  if (!converter) return undefined;
  return (call) => {
    const given = optionsOf(call);
    const [name, bytes] = Array.isArray(given) ? given : [];
    if (!(name instanceof Uint8Array && bytes instanceof Uint8Array) || decodeText(name) !== op)
      fail('invalid-model', "the operator's options hold no TensorFlow node");
    const node = decode(NodeDef, bytes);
    const edges = call.edges();
    const { notify } = call.scope.program.session;
    checkOperandCount(op, edges.length);
    const attrs = attributesOf(new Map(node.attr.flatMap(({ key = '', value }) => (value ? [[key, value]] : []))));
    return invoke(converter, { op, b: call.b, edges, attrs, notify });
  };
}
