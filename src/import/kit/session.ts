import { range } from '../../base/arrays.ts';
import { checkAborted, describeNode, fail, isError, locate, type SourceNode } from '../../base/errors.ts';
import { failOnObstacles, type Obstacle } from '../../base/obstacles.ts';
import type { Tensor } from '../../base/tensor.ts';
import { quoteAll } from '../../base/text.ts';
import { Builder } from '../../ir/builder.ts';
import { eraseDeadNodes, setResults } from '../../ir/edit.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import type { Type } from '../../ir/types.ts';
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

  /** Declares state, before anything reads it. Every call starts from `initial`, and the user is warned of that. */
  state(name: string, initial: Tensor): State {
    const read = this.b.constant(initial, name);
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
    const changed = this.#states.filter(({ read, final }) => final !== read).map(({ name }) => name);
    if (changed.length > 0) {
      const kept = `${quoteAll(changed.slice(0, 3))}${changed.length > 3 ? ` and ${changed.length - 3} more` : ''}`;
      this.warn(
        `the model keeps state between calls (${kept}). Each call starts from the saved state, unless you use --stream.`,
      );
    }
    const graph = this.b.region;
    setResults(
      graph,
      ports.map(({ name, value }) => value ?? fail('invalid-model', `nothing makes the output '${name}'`)),
    );
    eraseDeadNodes(graph);
    const names = ports.map(({ value: _, ...port }) => port);
    return { metadata: new Map(), ...details, graph, inputs: this.#inputs, outputs: names, source: this.#source };
  }

  #notify(level: Notice['level'], text: string): void {
    const message = this.#current ? `${describeNode(this.#current)}: ${text}` : text;
    if (!this.notices.some((notice) => notice.message === message)) this.notices.push({ level, message });
  }
}
