import { getOrInsert } from '../../base/arrays.ts';
import { fail, isError } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { quoteAll } from '../../base/text.ts';
import { type Edge, isVariable } from '../../codec/mxnet/symbol.ts';
import type { Value } from '../../ir/graph.ts';
import { formatShape, tensorType } from '../../ir/types.ts';
import type { Importer } from '../common/importer.ts';
import { dimFrom, hasEntry } from '../common/inputs.ts';
import type { SessionOptions } from '../common/options.ts';
import type { NamedEdge } from '../common/ports.ts';
import { checkSaved } from '../common/saved.ts';
import type { ImportSession } from '../common/session.ts';
import { orMark } from '../common/values.ts';
import { chooseEntry } from './entry.ts';
import { readSaved, type Saved } from './files.ts';
import { declaredBy, type Implied, InputTypes } from './input-types.ts';
import { OpenSizes } from './open-sizes.ts';
import { convert } from './operators/index.ts';
import { Scope } from './scope.ts';

/** How both of MXNet's interfaces name what they learn. */
const WEIGHT_NAME = /(^|_)(weight|bias|gamma|beta|alpha|parameters|(moving|running)_(mean|var))$/;

const isDescribed = ({ shapes, pins }: SessionOptions, name: string): boolean =>
  hasEntry(shapes, name) || hasEntry(pins, name);

/** Any variable that was not saved is an input, so a wrong parameter file would otherwise pass for a strange model. */
function checkWeights(inputs: readonly NamedEdge<Edge>[], params: Saved['params'], { options }: ImportSession): void {
  const isMeant = (name: string) => options.inputs?.includes(name) || isDescribed(options, name);
  const lost = inputs.map(({ name }) => name).filter((name) => WEIGHT_NAME.test(name) && !isMeant(name));
  if (lost.length === 0) return;
  const names = `${quoteAll(lost.slice(0, 3))}${lost.length > 3 ? ` and ${lost.length - 3} more` : ''}`;
  if (!params) fail('io', `no parameter file was found, for ${names}`, { hint: `Name it with ${option('weights')}.` });
  const isDotted = [...params.keys()].some((name) => name.includes('.'));
  fail('invalid-model', `the parameter file lacks ${names}`, {
    hint: isDotted
      ? "Gluon's save_parameters does not use the symbol's names. Save both files with the block's export()."
      : `Name the right file with ${option('weights')}. If that is an input, give its shape with ${option('shapes')}.`,
  });
}

function weight({ b, options }: ImportSession, { name, edge }: NamedEdge<Edge>, saved: Tensor): Value {
  const { dtype, dims } = declaredBy(edge.node);
  // Gluon's `cast` may leave a variable its old type, so a model's own parameters overrule that, as they do in MXNet.
  checkSaved(name, saved, { dtype: options.weights && dtype, dims });
  return b.constant(saved, name);
}

function declareInput(
  session: ImportSession,
  name: string,
  { dtype = 'float32', shape }: Implied,
  isFirst: boolean,
): Value {
  if (isDescribed(session.options, name)) return session.input({ name }, tensorType(dtype, undefined));
  // Nothing says that the sizes of two inputs are equal, so they share no symbol.
  const dims = shape?.map((size) =>
    dimFrom(typeof size === 'string' && size !== '?' && !isFirst ? `${name}_${size}` : size),
  );
  const value = session.input({ name }, tensorType(dtype, dims));
  if (!dims) {
    const hint = `Give it with ${option('shapes', { [name]: '…' })}, where a number is fixed and a word is not.`;
    fail('unknown-rank', `the files do not give the shape of the input '${name}'`, { hint });
  }
  session.notify(
    'shape-chosen',
    `the input is taken to be ${dtype}${formatShape(value.tensor.shape)}. ${option('shapes')} gives another shape.`,
  );
  return value;
}

export const importMxnet: Importer = async (files, session) => {
  const { symbol, params } = await readSaved(files, session);
  const { sources, nodes, outputs } = chooseEntry(symbol, session.options);
  const savedFor = ({ name, edge }: NamedEdge<Edge>) =>
    isVariable(edge.node) && !session.options.inputs?.includes(name) ? params?.get(name) : undefined;
  const inputs = sources.filter((source) => !savedFor(source));
  checkWeights(inputs, params, session);

  const scope = new Scope({ session, hasNumpyShapes: symbol.hasNumpyShapes, openSizes: new OpenSizes(), convert });
  const types = new InputTypes(nodes, params);
  // Variables of one name are one variable.
  const values = new Map<string, Value | undefined>();
  for (const source of sources) {
    const { name, edge } = source;
    const saved = savedFor(source);
    const make = () =>
      saved ? weight(session, source, saved) : declareInput(session, name, types.of(edge), source === inputs[0]);
    scope.bind(
      edge,
      getOrInsert(values, name, () => session.node({ name, op: 'variable' }, session.b, make)),
    );
  }
  try {
    scope.run(nodes);
  } catch (error) {
    const assumed = inputs.find(({ name }) => !isDescribed(session.options, name));
    if (!assumed || !isError(error, 'ill-typed')) throw error;
    throw error.within({
      hint: `The shape of '${assumed.name}' was worked out from the weights. Give it with ${option('shapes')}.`,
    });
  }
  return session.finish(() => outputs.map(({ name, edge }) => ({ name, value: orMark(() => scope.result(edge)) })));
};
