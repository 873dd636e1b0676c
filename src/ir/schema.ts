// The part of an operator that the graph itself needs: its operands, attributes, shape rule, evaluation and lowering.
// op.ts adds the part that builds graphs.
import type { Datum, TensorList } from '../base/datum.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Bounds, Dim } from '../dim/index.ts';
import type { LowerContext, Operand } from '../loop-ir/lowering.ts';
import type { AttrSchema, Attrs, AttrsInit, AttrsOf } from './attrs.ts';
import type { Contents, ListType, Shape, TensorType, Type } from './types.ts';

/**
 * What an operand may be. `same` is a tensor whose element type is that of the operator's other `same`
 * operands; `int` is a tensor of any integer type; `tensor` is any tensor; `any` is a list or an optional too.
 */
export type OperandKind = 'same' | 'int64' | 'int' | 'bool' | 'tensor' | 'list' | 'any';

export interface OperandSpec {
  readonly name: string;
  readonly kind: OperandKind;
  readonly optional: boolean;
  readonly variadic: boolean;
}

type Pick3<Spec, T, L, A> = Spec extends `${string}:list${string}` ? L : Spec extends `${string}:any${string}` ? A : T;
type One<Spec, T, L, A> = Pick3<Spec, T, L, A> | (Spec extends `${string}?` ? undefined : never);

/** The operands that a list of specs describes, as a tuple of tensors `T`, lists `L` and anything `A`. */
export type Operands<I extends readonly string[], T, L = T, A = T> = I extends readonly [
  infer Spec,
  ...infer Rest extends string[],
]
  ? Spec extends `...${string}`
    ? readonly One<Spec, T, L, A>[]
    : readonly [One<Spec, T, L, A>, ...Operands<Rest, T, L, A>]
  : readonly [];

/** A condition on sizes that could not be proved, and that compiled code therefore checks. */
export interface Guard {
  readonly relation: 'equal' | 'atMost' | 'oneOrEqual';
  readonly left: Dim;
  readonly right: Dim;
  /** What is wrong when it does not hold. */
  readonly complaint: string;
}

export interface InferContext {
  /** A size that depends on data. Inferring the same node again gives the same symbols. */
  fresh(bounds?: Bounds): Dim;
  /** A shape of fresh sizes, or none where the rank is unknown too. */
  freshShape(rank: number | undefined): Shape | undefined;
  /** Requires two sizes to be equal, and returns the better known. `what` names them: "the inner dimensions". */
  agree(a: Dim, b: Dim, what: string): Dim;
  requireAtMost(a: Dim, b: Dim, complaint: string): void;
  /** Requires that `shape` can be broadcast to `target`, and not the other way. */
  requireBroadcastable(shape: Shape | undefined, target: Shape | undefined): void;
  /** NumPy's broadcasting. */
  broadcast(...shapes: (Shape | undefined)[]): Shape | undefined;
  /** Infers one of the node's regions. Returns its result types, or nothing where it only traps. */
  region(index: number, params: readonly Type[]): readonly Type[] | undefined;
  /** Why a region that only traps cannot run. */
  trapMessage(index: number): string;
  /** Pairs of sizes that the last inference of a region found must be equal for it to run. */
  equalitiesIn(index: number): readonly (readonly [Dim, Dim])[];
  /** Replaces the sizes that mean nothing outside the node's regions. */
  escape<T extends Type>(type: T): T;
}

export interface EvalContext {
  /** What `infer` gives for the operands at hand, so that shapes are worked out and checked only once. */
  readonly types: readonly Type[];
  /** The dims of a result, unless they depend on the data. */
  dims(result?: number): readonly number[];
  /** The node's numbers in [0, 1), which go on where its last evaluation left off. */
  random(seed: number | undefined): () => number;
  /** Runs one of the node's regions. */
  call(region: number, args: readonly Datum[]): Datum[];
  /** The types that a region would give: for a loop that takes no step. A parameter left out keeps its type. */
  resultTypes(region: number, params: readonly (Type | undefined)[]): readonly Type[];
}

/** An axis of an operand, of which `mapAxis` asks where it lies in one of the results. */
export interface AxisQuery {
  readonly axis: number;
  readonly operand: number;
  readonly rank: number;
  readonly result: number;
  readonly resultRank: number;
}

type OneOrMore<T> = T | readonly T[];

interface Behaviour<A, Types, Data, Loads> {
  /** The result types. Fails with `ill-typed` on operands that cannot fit. Must cope with unknown ranks. */
  infer(inputs: Types, attrs: A, context: InferContext): OneOrMore<Type>;
  /** The one spelling of the attributes, given what is known of the operands. */
  normalize?(inputs: Types, attrs: A): Partial<A>;
  /** The symbolic elements of a small integer result. */
  contents?(inputs: Types, attrs: A, result: TensorType): Contents | undefined;
  /**
   * The axis of a result on which an operand's axis lies, position for position, or nothing where the positions are
   * mixed or moved. Slicing the operands along the axes that map to one axis is then the same as slicing the result.
   */
  mapAxis?(query: AxisQuery, inputs: Types, attrs: A): number | undefined;
  /** Plain and independent of `lower`. An operator without it runs through its decomposition. */
  evaluate?(inputs: Data, attrs: A, context: EvalContext): OneOrMore<Datum>;
  /** How compiled code computes each result. One that nothing uses may be left out. */
  lower?(inputs: Loads, attrs: A, context: LowerContext): OneOrMore<Operand | undefined>;
  /** Why this node cannot use `lower`, and has to be decomposed. */
  cannotLower?(inputs: Types, attrs: A): string | undefined;
}

/** How an ONNX file names an operator that the standard lacks. */
export interface Extension {
  readonly domain: string;
  readonly type: string;
  /** Whether a node must have an empty name for each optional operand that it lacks, the last ones too. */
  readonly listsAllOperands?: boolean;
  /** How many results a node must name though nothing uses them, given which operands it has. By default, one. */
  readonly requiredResults?: (operands: Loose<unknown>) => number;
}

interface Traits {
  readonly name: string;
  readonly extension?: Extension;
  /** Each element of the result depends only on the same element of the broadcast operands. */
  readonly elementwise?: boolean;
  /** It works along its first operand's `axis`, which may be any, and treats each position of the other axes alone. */
  readonly alongAxis?: boolean;
  readonly commutative?: boolean;
  /** It is a MatMul of its two operands, in whatever arithmetic. */
  readonly multipliesMatrices?: boolean;
  /** The operator only rearranges its `same` operands, so their symbolic contents follow along. */
  readonly moves?: boolean;
  /** Operands that decide a rank or an axis, which compiled code needs as constants. */
  readonly staticInputs?: readonly string[];
  /** Two runs may differ, so it is neither folded nor merged. */
  readonly impure?: boolean;
  /** It stays even where nothing uses its results. */
  readonly effectful?: boolean;
  /** Its regions are branches: one that is ill-typed is an error only where it is taken. */
  readonly branches?: boolean;
}

export type Loose<T> = readonly (T | undefined)[];

/** An operator whose nodes have attributes `A`, and are built from attributes `Init`. */
export interface Op<A = Attrs, Init = unknown>
  extends Traits,
    Behaviour<Attrs, Loose<Type>, Loose<Datum>, Loose<Operand>> {
  readonly inputs: readonly OperandSpec[];
  readonly attrs: AttrSchema;
  /** Never set: it carries the types. */
  readonly typed?: { readonly attrs: A; readonly init: Init };
}

export type AnyOp = Op<unknown>;
export type AttrsOfOp<O> = O extends Op<infer A> ? A : never;

export interface SchemaDefinition<I extends readonly string[], S extends AttrSchema>
  extends Traits,
    Behaviour<
      AttrsOf<S>,
      Operands<I, TensorType, ListType, Type>,
      Operands<I, Tensor, TensorList, Datum>,
      Operands<I, Operand>
    > {
  /** Such as `['data', 'axes:int64?']` or `['...parts']`: a name, an `OperandKind` unless `same`, and `?` if optional. */
  readonly inputs: I;
  readonly attrs?: S;
}

function parseOperand(spec: string): OperandSpec {
  const [name, kind = 'same'] = spec.replace(/^\.\.\.|\?$/g, '').split(':');
  return { name, kind: kind as OperandKind, optional: spec.endsWith('?'), variadic: spec.startsWith('...') };
}

export function defineSchema<const I extends readonly string[], S extends AttrSchema = Record<never, never>>(
  definition: SchemaDefinition<I, S>,
): Op<AttrsOf<S>, AttrsInit<S>> {
  // Operands and attributes are checked against the schema when a node is built, which makes this safe.
  const op: unknown = { ...definition, inputs: definition.inputs.map(parseOperand), attrs: definition.attrs ?? {} };
  return op as Op<AttrsOf<S>, AttrsInit<S>>;
}

export const operandSpec = (op: AnyOp, position: number): OperandSpec | undefined =>
  op.inputs[position] ?? (op.inputs.at(-1)?.variadic ? op.inputs.at(-1) : undefined);

export const asList = <T>(items: OneOrMore<T>): readonly T[] => (Array.isArray(items) ? items : [items as T]);
