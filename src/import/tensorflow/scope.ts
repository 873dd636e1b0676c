// Converts the nodes of a body, one after another, into the region that a builder is on.
import { getOrInsert } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Builder } from '../../ir/builder.ts';
import { Value } from '../../ir/graph.ts';
import { Complex, interleaved, separated } from '../common/complex.ts';
import type { ImportSession } from '../common/session.ts';
import { Blocked } from '../common/values.ts';
import { type Call, type Edge, realTensor, Variable } from '../tf-ops/converter.ts';
import type { Slot } from '../tf-ops/slots.ts';
import { type Body, type Graph, keyOf, type Ref, type TfNode, UNPLACED } from './graph.ts';
import type { TensorFlowOptions } from './options.ts';
import { outline, plan } from './plan.ts';
import type { Resources } from './resources.ts';

/** Where a node lies: in which graph, and under which calls. */
interface Place {
  readonly graph: Graph;
  /** What comes before the node's own name. */
  readonly path: string;
}

/** The calls that TensorFlow puts around a whole model say nothing of where a node lies. */
const WRAPPER = /^(Stateful)?PartitionedCall$/;

/** A function's nodes have names only within it, and every LSTM of Keras calls one whose loop is `while`. */
function placeOf({ name }: TfNode, graph: Graph, caller?: Site): Place {
  if (!caller) return { graph, path: '' };
  const { place, node } = caller;
  const isNamedInFull =
    graph === place.graph || name.startsWith(`${node.name}/`) || WRAPPER.test(place.path + node.name);
  return { graph, path: isNamedInFull ? place.path : `${place.path}${node.name}/` };
}

/** A node as it is met in a scope. The operands that its wanted results do not need are empty. */
export interface Site {
  readonly scope: Scope;
  readonly node: TfNode;
  readonly place: Place;
  readonly operands: readonly Slot[];
  readonly wanted: ReadonlySet<number>;
}

/** What a converter that deals in handles is given. */
export interface ScopedCall extends Call {
  readonly node: TfNode;
  readonly scope: Scope;
}

/** What all the scopes of one run share. */
export interface Environment {
  readonly session: ImportSession<TensorFlowOptions>;
  readonly resources: Resources;
  convert(site: Site): readonly Slot[];
  /** The input for a placeholder that nothing feeds. */
  placeholder(node: TfNode): Value;
  /** What to do about an operator that has no converter. */
  advice?(node: TfNode): string | undefined;
}

export class Scope {
  readonly b: Builder;
  readonly environment: Environment;
  /** What each variable that has been read or assigned holds at this point. */
  readonly variables: Map<Variable, Value>;

  constructor(environment: Environment, b = environment.session.b, variables = new Map<Variable, Value>()) {
    this.environment = environment;
    this.b = b;
    this.variables = variables;
  }

  /** The scope of a loop's step or of a branch. What it assigns does not show here. */
  inside(b: Builder): Scope {
    return new Scope(this.environment, b, new Map(this.variables));
  }

  read(variable: Variable): Value {
    const hint = this.environment.resources.bundle
      ? 'The checkpoint lacks it, or holds it in a type that is not supported.'
      : `This graph is not frozen. Convert its checkpoint or SavedModel, or name the checkpoint with ${option('weights')}.`;
    const missing = () => fail('needs-constant', 'a variable has no saved value', { hint });
    return getOrInsert(this.variables, variable, () => this.b.constant(variable.initial() ?? missing(), variable.name));
  }

  /** What a variable holds, as operators take it. */
  contentOf(variable: Variable): Value | Complex {
    return variable.isComplex ? separated(this.b, this.read(variable)) : this.read(variable);
  }

  assign(variable: Variable, content: Edge): void {
    this.variables.set(variable, content instanceof Complex ? interleaved(this.b, content) : realTensor(content));
  }

  /** An edge, with a variable that stands for its own value read. */
  dereference<S extends Slot>(slot: S): S | Value | Complex {
    return slot instanceof Variable && slot.byReference ? this.contentOf(slot) : slot;
  }

  /** Converts what the `wanted` results and the body's effects need. The other results are left empty. */
  run(body: Body, args: readonly Slot[], wanted: Iterable<number> = body.results.keys(), caller?: Site): Slot[] {
    const { session } = this.environment;
    const asked = new Set(wanted);
    const { paramAt } = outline(body);
    const made = new Map<string, readonly Slot[] | Blocked>();
    const slotAt = (ref: Ref): Slot => {
      const param = paramAt.get(keyOf(ref));
      if (param !== undefined) return args[param];
      const results = made.get(ref.node) ?? new Blocked();
      return results instanceof Blocked ? results : results[ref.index];
    };
    for (const step of plan(body, asked).steps()) {
      const { name, op, inputs } = step.node;
      const operands = inputs.map((input, position) => (step.operands.has(position) ? slotAt(input) : undefined));
      const place = placeOf(step.node, body.graph, caller);
      const convert = () => this.#convert({ scope: this, node: step.node, place, operands, wanted: step.results });
      made.set(name, session.node({ name: place.path + name, op }, this.b, convert, () => operands) ?? session.blocked);
    }
    return body.results.map((result, index) => (asked.has(index) ? slotAt(result) : undefined));
  }

  #convert(site: Site): readonly Slot[] {
    const { node, wanted } = site;
    const results = this.environment.convert(site);
    if (wanted.has(UNPLACED)) fail('unsupported', `the order of the results of ${node.op} is not known`);
    for (const index of wanted) {
      const result = results[index] ?? fail('unsupported', `result ${index} of ${node.op} is not supported`);
      if (result instanceof Value) result.name ??= index === 0 ? node.name : keyOf({ node: node.name, index });
    }
    return results;
  }
}
