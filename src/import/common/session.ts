import { checkAborted, describeNode, fail, locate, type SourceNode, UnspoolError } from '../../base/errors.ts';
import { checkCount } from '../../base/limits.ts';
import { Notices, type Notify } from '../../base/notices.ts';
import { failOnObstacles, isObstacle, type Obstacle } from '../../base/obstacles.ts';
import type { Tensor } from '../../base/tensor.ts';
import { Builder } from '../../ir/builder.ts';
import { erase, eraseDeadNodes, setResults } from '../../ir/edit.ts';
import { type Region, Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import { type Type, tensorType } from '../../ir/types.ts';
import { InputSpecs, withFixedAxes } from './inputs.ts';
import type { SessionOptions } from './options.ts';
import { exposeStates, type State } from './state.ts';
import { standIn } from './unread.ts';
import { Blocked, orMark } from './values.ts';

export interface Output extends Port {
  readonly value: Value | Blocked | undefined;
}

export type { State };

/** The entry points of a file that has several ways in. */
export interface Signatures {
  readonly names: readonly string[];
  readonly chosen?: string;
}

interface Counts {
  readonly obstacles: number;
  readonly unfinished: number;
}

/** One import: the graph being built, its inputs, and all that has gone wrong so far. `Own` are its format's options. */
export class ImportSession<Own = unknown> {
  readonly options: SessionOptions & Own;
  /** Builds the top region. */
  readonly b = new Builder();
  readonly notices: Notices;
  readonly obstacles: Obstacle[] = [];
  signatures?: Signatures;
  /** The mark for the results of the last node that gave nothing. */
  blocked = new Blocked();
  readonly #source: Model['source'];
  readonly #specs: InputSpecs;
  readonly #inputs: Port[] = [];
  readonly #states: State[] = [];
  /** The regions that have been given an `Unread` node, and belong to no node yet. */
  readonly #unfinished: Region[] = [];
  #current?: SourceNode;
  #nodes = 0;
  #depth = 0;

  constructor(source: Model['source'], options: SessionOptions & Own, notices = new Notices(options)) {
    this.notices = notices;
    this.#source = source;
    this.options = options;
    this.#specs = new InputSpecs(options);
  }

  /**
   * A session for importing part of the model on the side, to learn what the file does not say: the type at a cut, say.
   * It stops and accepts as this one does, and tells the user nothing.
   */
  trial<Its = unknown>(options: SessionOptions & NoInfer<Its>): ImportSession<Its> {
    const { signal, accept, operators } = this.options;
    return new ImportSession<Its>(this.#source, { signal, accept, operators, ...options, onWarning: undefined });
  }

  /** Adds an input, with the user's shapes applied. One that the user pinned is a constant instead. */
  input(port: Port, declared: Type): Value {
    const resolved = this.#specs.resolve(port.name, declared);
    if ('dims' in resolved) return this.b.constant(resolved, port.name);
    this.#inputs.push(withFixedAxes(port, declared, resolved));
    return this.b.region.addParam(resolved, port.name);
  }

  /** Declares state, before anything reads it. The first call starts from `initial`. */
  state(name: string, initial: Tensor): State {
    const read = this.options.resetState
      ? this.b.constant(initial, name)
      : this.b.region.addParam(tensorType(initial.dtype, initial.dims), name);
    const state = { name, initial, read, final: read };
    this.#states.push(state);
    return state;
  }

  /**
   * Imports one source node through `b`. If that meets an obstacle, or a result of a node that did, it gives
   * nothing and the import goes on, so that all can be listed at once: `block` the node's results with `blocked` then.
   * `build` should look its operator up before it reads an operand. `operands` is asked only for the edges of an
   * `Unread` node.
   */
  node<T>(
    source: SourceNode,
    b: Builder,
    build: () => T,
    operands: () => readonly unknown[] = () => [],
  ): T | undefined {
    checkAborted(this.options.signal);
    const outer = this.#current;
    this.#current = source;
    this.#depth++;
    const before = { obstacles: this.obstacles.length, unfinished: this.#unfinished.length };
    try {
      checkCount('nodes', ++this.#nodes, 'with its functions written out, the model has');
      checkCount('nesting', this.#depth - 1, 'calls, loops and branches are nested');
      return b.from([source], build);
    } catch (error) {
      if (isObstacle(error) || this.#isKept(error))
        this.obstacles.push({ code: error.code, reason: error.reason, hint: error.hint, node: error.node ?? source });
      else if (!(error instanceof Blocked)) throw locate(error, { node: source });
      if (this.options.keepBlocked) this.#keep(source, b, [...operands(), error], before);
      return undefined;
    } finally {
      this.#current = outer;
      this.#depth--;
    }
  }

  /** Gives a function that forgets the obstacles that have been met since, and the nodes of the top region. */
  checkpoint(): () => void {
    const { region } = this.b;
    const last = region.end.previous;
    const { length } = this.obstacles;
    return () => {
      while (region.end.previous && region.end.previous !== last) erase(region.end.previous);
      this.obstacles.length = length;
    };
  }

  /** Tells the user something, of the node in hand if there is one. */
  readonly notify: Notify = (code, message) =>
    this.notices.notify(code, this.#current ? `${describeNode(this.#current)}: ${message}` : message);

  /** Fails with every obstacle, or else gives the model. `outputs` may throw `Blocked`. */
  finish(
    outputs: () => readonly Output[],
    details: Partial<Pick<Model, 'name' | 'doc' | 'metadata' | 'carried'>> = {},
  ): Model {
    this.#specs.checkAllMatched();
    if (!this.options.keepBlocked) failOnObstacles(this.obstacles, 'read the model');
    const ports = this.obstacles.length > 0 ? this.#blockedOutputs(outputs) : outputs();
    if (ports.length === 0) fail('invalid-model', 'the model has no outputs');
    const graph = this.b.region;
    setResults(
      graph,
      ports.map(({ name, value }) =>
        value instanceof Value ? value : fail('invalid-model', `nothing makes the output '${name}'`),
      ),
    );
    const outputPorts = ports.map(({ value: _, ...port }) => port);
    const source = this.#source;
    const model = { metadata: new Map(), ...details, graph, inputs: this.#inputs, outputs: outputPorts, source };
    const finished = this.options.resetState ? model : exposeStates(model, this.#states, this.options.legacyState);
    eraseDeadNodes(graph);
    return finished;
  }

  #isKept(error: unknown): error is UnspoolError {
    return error instanceof UnspoolError && Boolean(this.options.keptFailures?.includes(error.reason));
  }

  /** A node answers for the obstacles that were met while it was built, and keeps the regions that they lie in. */
  #keep(source: SourceNode, b: Builder, operands: readonly unknown[], before: Counts): void {
    const obstacles = this.obstacles.slice(before.obstacles);
    const bodies = [...new Set(this.#unfinished.splice(before.unfinished))].filter((region) => region !== b.region);
    this.blocked = new Blocked();
    this.blocked.standIn = b.from([source], () => standIn(b, operands, obstacles, bodies));
    this.#unfinished.push(b.region);
  }

  #blockedOutputs(outputs: () => readonly Output[]): Output[] {
    const settled = (value: Output['value']) =>
      (value instanceof Blocked ? value.standIn : value) ?? standIn(this.b, [], []);
    const given = orMark(outputs);
    const ports = given instanceof Blocked ? [{ name: 'output', value: given }] : given;
    return ports.map((output) => ({ ...output, value: settled(output.value) }));
  }
}
