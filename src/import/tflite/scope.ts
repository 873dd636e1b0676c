import { isDType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { itemAt, type Operator, type SubGraph, type TensorInfo } from '../../codec/tflite/schema.ts';
import { dtypeOf, partTypeOf, typeName } from '../../codec/tflite/tensors.ts';
import type { Builder } from '../../ir/builder.ts';
import { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { dequantize, quantize, rangeOf } from '../../ops/quantized/index.ts';
import { Complex } from '../common/complex.ts';
import { Blocked, ValueTable } from '../common/values.ts';
import { type Edge, realTensor, type Variable } from '../tf-ops/converter.ts';
import type { Program } from './program.ts';
import { quantizationOf } from './quantization.ts';

/** How an operator sees quantised tensors: as the real numbers that they stand for, or as the integers stored. */
export type Form = 'real' | 'stored';

/** What the variables hold at some point, as stored. */
export type Variables = Map<Variable, Value>;

/** What an operator gives. */
export interface Results {
  readonly edges: readonly Edge[];
  readonly form: Form;
  /** Whether they cannot lie outside the range of their tensors' quantisation. */
  readonly isInRange: boolean;
}

type Convert = (scope: Scope, operator: Operator) => Results;

export class Scope {
  readonly program: Program;
  readonly graph: SubGraph;
  readonly b: Builder;
  readonly variables: Variables;
  /** The subgraphs that are being run around this one. */
  readonly callers: readonly SubGraph[];
  /** Whether quantised tensors are kept as floats between operators. */
  readonly isDequantized: boolean;
  readonly #convert: Convert;
  readonly #held = new ValueTable<number, { readonly edge: Edge; readonly form: Form }>();
  /** The graph may be cut at one result of an operator whose others are needed. */
  readonly #fed = new Set<number>();

  constructor(
    program: Program,
    convert: Convert,
    graph: SubGraph,
    b = program.session.b,
    variables: Variables = new Map(),
    callers: readonly SubGraph[] = [],
  ) {
    this.program = program;
    this.graph = graph;
    this.b = b;
    this.variables = variables;
    this.callers = callers;
    this.isDequantized = Boolean(program.session.options.dequantize);
    this.#convert = convert;
  }

  info(index: number): TensorInfo {
    return itemAt(this.graph.tensors, index, 'tensor');
  }

  /** Gives a tensor a value from outside the subgraph. */
  bind(index: number, edge: Edge | Blocked): void {
    this.#fed.add(index);
    if (edge instanceof Blocked) this.#held.block(index, edge);
    else this.#held.set(index, { edge, form: 'stored' });
  }

  read(index: number, wanted: Form): Edge {
    const info = this.info(index);
    const { edge, form } = this.#held.has(index) ? this.#held.get(index) : { edge: this.#given(info), form: 'stored' };
    if (!(edge instanceof Value)) return edge;
    const quantization = form !== wanted && quantizationOf(info);
    if (!quantization) return this.b.local(edge);
    return (wanted === 'real' ? dequantize : quantize)(this.b, edge, quantization, this.isDequantized);
  }

  /** What a tensor holds, in whichever form. */
  peek(index: number): Edge | Blocked | undefined {
    const held = this.#held.peek(index);
    return held instanceof Blocked ? held : held?.edge;
  }

  write(index: number, edge: Edge, form: Form, isInRange = false): void {
    const { b, isDequantized } = this;
    const info = this.info(index);
    const quantization = form === 'real' && quantizationOf(info);
    checkType(info, edge, Boolean(quantization));
    if (quantization && isDequantized && !info.is_variable) {
      // Converters leave out an activation that the range implies, so saturation is part of the meaning.
      const clipped = isInRange ? edge : b.op(ops.Clip, [realTensor(edge), ...rangeOf(quantization)]);
      this.#held.set(index, { edge: named(clipped, info), form });
      return;
    }
    const stored = quantization ? quantize(b, realTensor(edge), quantization, isDequantized) : edge;
    if (info.is_variable) this.variables.set(this.program.variable(info), realTensor(stored));
    else this.#held.set(index, { edge: named(stored, info), form: 'stored' });
  }

  /** Makes a variable part of the model's state. */
  keep(variable: Variable, initial: Tensor): void {
    const state = this.program.session.state(variable.name, initial);
    this.program.states.set(variable, state);
    this.variables.set(variable, state.read);
  }

  contentOf(variable: Variable): Value {
    const content = this.variables.get(variable);
    if (content) return this.b.local(content);
    return fail('unsupported', `the variable '${variable.name}' is read before anything assigns it`);
  }

  run(operators: readonly Operator[] = this.graph.operators): void {
    const { file, session } = this.program;
    for (const operator of operators) {
      const source = { op: file.kindOf(operator).name, name: this.graph.tensors[operator.outputs[0]]?.name ?? '' };
      const operands = () => operator.inputs.map((index) => this.peek(index));
      if (session.node(source, this.b, () => this.#apply(operator), operands)) continue;
      for (const index of operator.outputs) this.#held.block(index, session.blocked);
    }
  }

  /** Runs another subgraph, here or in a nested region. Arguments and results are as stored. */
  call(graph: SubGraph, args: readonly (Edge | Blocked)[], b = this.b, variables = this.variables): Edge[] {
    const callers = [...this.callers, this.graph];
    if (callers.includes(graph)) fail('unsupported', `the subgraph '${graph.name}' runs itself`);
    if (args.length !== graph.inputs.length)
      fail('invalid-model', `the subgraph '${graph.name}' takes ${graph.inputs.length} operands, not ${args.length}`);
    const inner = new Scope(this.program, this.#convert, graph, b, variables, callers);
    for (const [i, index] of graph.inputs.entries()) inner.bind(index, args[i]);
    inner.run();
    return graph.outputs.map((index) => inner.read(index, 'stored'));
  }

  /** Goes through a subgraph whose arguments could not be converted, for the obstacles of its own. */
  listObstacles(graph: SubGraph, b: Builder): void {
    try {
      this.call(
        graph,
        graph.inputs.map(() => new Blocked()),
        b,
        new Map(this.variables),
      );
    } catch (error) {
      if (!(error instanceof Blocked)) throw error;
    }
  }

  #apply(operator: Operator): true {
    const { edges, form, isInRange } = this.#convert(this, operator);
    const { outputs } = operator;
    for (const [i, index] of outputs.entries()) {
      if (this.#fed.has(index)) continue;
      if (i < edges.length) this.write(index, edges[i], form, isInRange);
      // TensorFlow's converters leave out the results that only training reads.
      else if (this.#isRead(index)) fail('unsupported', `its result ${i} is not supported`);
    }
    return true;
  }

  #isRead(index: number): boolean {
    return this.graph.outputs.includes(index) || this.graph.operators.some(({ inputs }) => inputs.includes(index));
  }

  /** A tensor that no operator makes. */
  #given(info: TensorInfo): Edge {
    if (info.is_variable) return this.contentOf(this.program.variable(info));
    const constant = this.program.constant(info);
    if (!constant) fail('invalid-model', `the tensor '${info.name}' is used, and nothing before it makes it`);
    const value = this.b.constant(constant, info.name);
    const part = (i: number) => this.b.op(ops.Gather, [value, i], { axis: -1 });
    return partTypeOf(info) ? new Complex(part(0), part(1)) : value;
  }
}

function named(edge: Edge, { name }: TensorInfo): Edge {
  if (edge instanceof Value && name) edge.name ??= name;
  return edge;
}

/** Integers without a scale, say, must not pass for the floats that the file declares. */
function checkType(info: TensorInfo, edge: Edge, isQuantized: boolean): void {
  if (!(edge instanceof Value) || !isDType(typeName(info))) return;
  // The elements of a TensorArray travel on an edge that is declared as a float32.
  if (edge.type.kind === 'list' && typeName(info) === 'float32') return;
  if (edge.type.kind !== 'tensor' || edge.dtype !== (isQuantized ? 'float32' : dtypeOf(info)))
    fail('unsupported', `a result of type ${typeName(info)} is not supported for operands that give ${edge.dtype}`);
}
