// Operators that ONNX files hold under a domain other than the standard's.
import type { DType } from '../base/dtype.ts';
import { fail, isError } from '../base/errors.ts';
import * as dim from '../dim/index.ts';
import type { AttrSchema, AttrsInit, AttrsOf } from './attrs.ts';
import { Builder } from './builder.ts';
import type { Value } from './graph.ts';
import { asList, defineOp, type InferContext, type Op, Refusal, type Replacement } from './op.ts';
import type { Extension, Loose, Operands, SchemaDefinition } from './schema.ts';
import { erased, filterDims, type ListType, symbolsIn, type TensorType, type Type, tensorType } from './types.ts';

export const qualifiedName = (domain: string, type: string): string => (domain ? `${domain}.${type}` : type);

type Schema<I extends readonly string[], S extends AttrSchema> = SchemaDefinition<I, S>;

export interface ExtensionDefinition<I extends readonly string[], S extends AttrSchema>
  extends Extension,
    Omit<Schema<I, S>, 'name' | 'infer'> {
  /** By default, the results have the types that `decompose` gives them. */
  infer?: Schema<I, S>['infer'];
  /** The results' element types, for when `decompose` waits for a rank. By default there is one, as the first operand's. */
  dtypes?(inputs: Operands<I, TensorType, ListType, Type>, attrs: AttrsOf<S>): readonly DType[];
  check?(b: Builder, inputs: Operands<I, Value>, attrs: AttrsOf<S>): void;
  decompose(b: Builder, inputs: Operands<I, Value>, attrs: AttrsOf<S>): Replacement | Refusal;
}

/** The types of what `build` makes of such operands, or nothing where it needs a rank that is unknown. */
function typesBuilt(
  inputs: Loose<Type>,
  context: InferContext,
  build: (b: Builder, operands: Loose<Value>) => Replacement | Refusal,
): Type[] | undefined {
  const b = new Builder();
  const operands = inputs.map((type) => type && b.region.addParam(type));
  const known = new Set(inputs.flatMap((type) => (type ? symbolsIn(type) : [])));
  const isKnown = (extent: dim.Dim) => dim.symbolsOf(extent).every((symbol) => known.has(symbol));
  try {
    const results = build(b, operands);
    if (results instanceof Refusal) fail('unsupported', results.reason);
    return asList(results).map((result) =>
      filterDims(erased(result?.type ?? fail('internal', 'a result is left out')), isKnown, () => context.fresh()),
    );
  } catch (error) {
    if (isError(error, 'unknown-rank')) return undefined;
    throw error;
  }
}

/** The operands and attributes are those of the node in a file, so that it is read and written as it is. */
export function defineExtension<const I extends readonly string[], S extends AttrSchema = Record<never, never>>({
  domain,
  type,
  listsAllOperands,
  requiredResults,
  dtypes = (inputs) => [(inputs as Loose<Type>)[0]?.dtype ?? 'unknown'],
  ...definition
}: ExtensionDefinition<I, S>): Op<AttrsOf<S>, AttrsInit<S>> {
  return defineOp<I, S>({
    name: qualifiedName(domain, type),
    extension: { domain, type, listsAllOperands, requiredResults },
    infer: (inputs, attrs, context) =>
      typesBuilt(inputs, context, (b, operands) => definition.decompose(b, operands as Operands<I, Value>, attrs)) ??
      dtypes(inputs, attrs).map((dtype) => tensorType(dtype, undefined)),
    ...definition,
  });
}
