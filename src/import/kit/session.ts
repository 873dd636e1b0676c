import { range } from '../../base/arrays.ts';
import { checkAborted, describeNode, fail, isError, locate, type SourceNode } from '../../base/errors.ts';
import { failOnObstacles, type Obstacle } from '../../base/obstacles.ts';
import type { Tensor } from '../../base/tensor.ts';
import { quoteAll } from '../../base/text.ts';
import { Builder } from '../../ir/builder.ts';
import { eraseDeadNodes, replaceUses, setResults } from '../../ir/edit.ts';
import type { Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { type Model, type Port, withStates } from '../../ir/model.ts';
import { type Type, tensorType } from '../../ir/types.ts';
import type { ImportOptions } from './importer.ts';
import { InputSpecs } from './inputs.ts';
import { Blocked } from './values.ts';

/** Something that the user should know. A warning may change results; a note does not. */
export interface Notice {
  readonly level: 'warning' | 'note';
  readonly message: string;
}

export interface Output extends Port {
  readonly value: Value | undefined;
}

/** A tensor that the source model keeps from one call to the next. */
export interface State {
  readonly name: string;
  readonly initial: Tensor;
  /** What it holds when a call begins. */
  readonly read: Value;
  /** What it holds when the call ends, in the top region. The importer sets it. */
  final: Value;
}

/** One import: the graph being built, its inputs, and all that has gone wrong so far. */
export class ImportSession {
  readonly options: ImportOptions;
  /** Builds the top region. */
  readonly b = new Builder();
  readonly notices: Notice[] = [];
  readonly #source: Model['source'];
  readonly #specs: InputSpecs;
  readonly #inputs: Port[] = [];
  readonly #states: State[] = [];
  readonly #obstacles: Obstacle[] = [];
  #current?: SourceNode;

  constructor(source: Model['source'], options: ImportOptions = {}) {
    this.#source = source;
    this.options = options;
    this.#specs = new InputSpecs(options);
  }

  /** Adds an input, with the user's shapes applied. One that the user pinned is a constant instead. */
  input(port: Port, declared: Type): Value {
    const resolved = this.#specs.resolve(port.name, declared);
    if ('dims' in resolved) return this.b.constant(resolved, port.name);
    const [before, after] = [declared, resolved].map((type) => (type.kind === 'tensor' ? type.shape : undefined));
    const fixedAxes = range(after?.length ?? 0).filter(
      (axis) => typeof after?.[axis] === 'number' && after[axis] !== before?.[axis],
    );
    this.#inputs.push(fixedAxes.length > 0 ? { ...port, fixedAxes } : port);
    return this.b.region.addParam(resolved, port.name);
  }

  /** Declares state, before anything reads it. Unless the model is to stream, every call starts from `initial`. */
  state(name: string, initial: Tensor): State {
    const read = this.options.stream
      ? this.b.region.addParam(tensorType(initial.dtype, initial.dims), name)
      : this.b.constant(initial, name);
    const state = { name, initial, read, final: read };
    this.#states.push(state);
    return state;
  }

  /**
   * Imports one source node through `b`. If that meets an obstacle, or a result of a node that did, it gives
   * nothing and the import goes on, so that all can be listed at once: `block` the node's results then.
   * `build` should look its operator up before it reads an operand.
   */
  node<T>(source: SourceNode, b: Builder, build: () => T): T | undefined {
    checkAborted(this.options.signal);
    const outer = this.#current;
    this.#current = source;
    try {
      return b.from([source], build);
    } catch (error) {
      if (error instanceof Blocked) return undefined;
      if (!isError(error, 'unsupported', 'needs-constant', 'unknown-rank')) throw locate(error, { node: source });
      this.#obstacles.push({ code: error.code, reason: error.reason, hint: error.hint, node: error.node ?? source });
      return undefined;
    } finally {
      this.#current = outer;
    }
  }

  readonly warn = (message: string): void => this.#notify('warning', message);
  readonly note = (message: string): void => this.#notify('note', message);

  /** Fails with every obstacle, or else gives the model. `outputs` is called only if there was none. */
  finish(
    outputs: () => readonly Output[],
    details: Partial<Pick<Model, 'name' | 'doc' | 'metadata' | 'carried'>> = {},
  ): Model {
    this.#specs.checkAllMatched();
    failOnObstacles(this.#obstacles, 'read the model');
    const ports = outputs();
    if (ports.length === 0) fail('invalid-model', 'the model has no outputs');
    const changed = this.#states.filter(({ read, final }) => final !== read);
    if (changed.length > 0 && !this.options.stream) {
      const kept = `${quoteAll(changed.slice(0, 3).map(({ name }) => name))}${changed.length > 3 ? ` and ${changed.length - 3} more` : ''}`;
      this.warn(
        `the model keeps state between calls (${kept}). Each call starts from the saved state, unless you use --stream.`,
      );
    }
    const graph = this.b.region;
    setResults(
      graph,
      ports.map(({ name, value }) => value ?? fail('invalid-model', `nothing makes the output '${name}'`)),
    );
    const outputPorts = ports.map(({ value: _, ...port }) => port);
    const source = this.#source;
    const model = { metadata: new Map(), ...details, graph, inputs: this.#inputs, outputs: outputPorts, source };
    const finished = this.options.stream ? this.#exposeStates(model, changed) : model;
    eraseDeadNodes(graph);
    return finished;
  }

  /** Puts the states that change after the model's own inputs and outputs. The others are constants after all. */
  #exposeStates(model: Model, changed: readonly State[]): Model {
    const { graph } = model;
    const reads = new Set(this.#states.map(({ read }) => read));
    graph.params = [...graph.params.filter((param) => !reads.has(param)), ...changed.map(({ read }) => read)];
    setResults(graph, [...graph.results, ...changed.map(({ final }) => final)]);
    const steady = this.#states.filter((state) => !changed.includes(state));
    for (const { name, initial, read } of steady) replaceUses(read, new Builder(graph.first).constant(initial, name));
    if (steady.length > 0)
      inferRegion(
        graph,
        graph.params.map(({ type }) => type),
      );
    const states = changed.map(({ name, initial }) => ({ doc: name, shape: initial.dims, grows: false, initial }));
    return states.length > 0 ? withStates(model, states) : model;
  }

  #notify(level: Notice['level'], text: string): void {
    const message = this.#current ? `${describeNode(this.#current)}: ${text}` : text;
    if (!this.notices.some((notice) => notice.message === message)) this.notices.push({ level, message });
  }
}
