// Builds a graph with no rule for any shape or type. onnxruntime runs each node as it is added, on each run's data, and
// recipes look at what came out.
import { getOrInsert, range } from '../../src/base/arrays.ts';
import { isFloat } from '../../src/base/dtype.ts';
import { formerAttributes } from '../../src/codec/onnx/opsets.ts';
import { portAt, signatureOf } from '../../src/codec/onnx/signatures.ts';
import { isTensor, scalar, tabulate, vector } from './graph/graph.mjs';
import { elementsOf } from './habits.mjs';
import { isPortable, Unjudged } from './oracle/onnxruntime.mjs';
import { Stepper } from './oracle/stepwise.mjs';
import { Random } from './random.mjs';
import { isFixed, most, productOf, RUNS, sizeFrom, sizeIn } from './sizes.mjs';

const MAX_RANK = 5;
const MAX_OPERAND_SIZE = 1500;

/** Gives up on a recipe that does not suit the values at hand. */
export function ensure(condition) {
  if (!condition) throw new Unjudged('the recipe does not suit');
}

export class Value {
  /** `data` is what it holds in each run. In the body of a loop, that is at the first step. */
  constructor(name, data) {
    this.name = name;
    this.data = data;
    this.dtype = data[0].dtype;
    if (!isTensor(data[0])) return;
    this.rank = data[0].dims.length;
    ensure(data.every(({ dims }) => dims.length === this.rank));
    this.dims = range(this.rank).map((axis) => sizeFrom((run) => data[run].dims[axis]));
  }
}

export class Builder extends Random {
  nodes = [];
  /** The values that a recipe may take as operands, the latest last. */
  values = [];
  depth = 0;
  /** What the whole graph shares: its inputs, the names of its sizes, and every value by name. */
  #whole;

  constructor(random, habits, whole = { inputs: [], sizeNames: new Map(), named: new Map() }) {
    super(random.next);
    this.habits = habits;
    this.opset = habits.opset;
    this.#whole = whole;
  }

  /** The graph's inputs, each a port and its value. */
  get inputs() {
    return this.#whole.inputs;
  }

  /** A builder for a body, which sees the values so far. */
  nested() {
    return Object.assign(new Builder(this, this.habits, this.#whole), {
      values: [...this.values],
      depth: this.depth + 1,
    });
  }

  /** What `build` gives, or else undefined with all that it added taken back. */
  attempt(build) {
    const before = { nodes: [...this.nodes], values: [...this.values] };
    try {
      return build();
    } catch (error) {
      if (!(error instanceof Unjudged)) throw error;
      Object.assign(this, before);
    }
  }

  /** A new name for some data: the result of a node, or a parameter of a body. */
  define(data, name = this.#freshName()) {
    const value = new Value(name, data);
    this.#whole.named.set(name, value);
    this.values.push(value);
    return value;
  }

  valueNamed(name) {
    return this.#whole.named.get(name);
  }

  #freshName() {
    const name = `v${this.#whole.named.size}`;
    this.#whole.named.set(name, undefined);
    return name;
  }

  // Nodes

  /**
   * An operand is a value or a tensor. A list stands for an int64 vector, and a number for a scalar of the type of the
   * first operand that has one. Recipes use the newest spelling, and this makes attributes of what were attributes.
   */
  ops(type, operands, attrs = {}, count = 1) {
    const dtype = operands.find((operand) => operand?.dtype)?.dtype ?? 'int64';
    const inputs = operands.map((operand) => {
      if (Array.isArray(operand)) return vector('int64', operand);
      return operand === undefined || typeof operand === 'object' ? operand : scalar(dtype, operand);
    });
    const node = { type, ...this.#spelled(type, inputs, attrs), outputs: range(count).map(() => this.#freshName()) };
    const results = RUNS.map((run) => new Stepper(this.opset).node(node, this.#scopeIn(run)));
    this.nodes.push(node);
    return node.outputs.map((name, i) =>
      this.define(
        results.map((each) => each[i]),
        name,
      ),
    );
  }

  op(type, operands, attrs) {
    return this.ops(type, operands, attrs)[0];
  }

  #scopeIn(run) {
    const scope = new Map();
    for (const [name, value] of this.#whole.named) if (value) scope.set(name, value.data[run]);
    for (const { name, data } of this.values) scope.set(name, data[run]);
    return scope;
  }

  /** Leaves out the attributes that are undefined, and those that the opset lacks. */
  #spelled(type, operands, given) {
    const inputs = [...operands];
    const attrs = { ...given };
    for (const [position, name, kind] of formerAttributes(type, this.opset)) {
      const operand = inputs[position]?.data?.[0] ?? inputs[position];
      if (operand) attrs[name] = kind === 'ints' ? operand.values : operand.values[0];
      inputs[position] = undefined;
    }
    const known = this.#signature(type)?.attributes;
    return {
      inputs: inputs.slice(0, inputs.findLastIndex(Boolean) + 1).map((input) => input?.name ?? input),
      attrs: Object.fromEntries(
        Object.entries(attrs).filter(([name, value]) => value !== undefined && (known?.has(name) ?? true)),
      ),
    };
  }

  /** The table starts at opset 8. */
  #signature(type) {
    return signatureOf(type, Math.max(this.opset, 8));
  }

  // Types

  /** The element types that an operator takes at some position, and that this graph may hold. */
  typesOf(type, position = 0, side = 'inputs') {
    const port = portAt(this.#signature(type)?.[side] ?? [], position);
    ensure(port);
    const isWelcome = (dtype) => this.habits.rareTypes || (isPortable(dtype) && dtype !== 'string');
    const types = [...port.allowed].filter((dtype) => dtype !== 'list' && dtype !== 'optional');
    return types.filter((dtype) => isWelcome(dtype) && !port.lacking.has(dtype));
  }

  dtype(types) {
    const usual = [this.habits.float, 'float32', 'int64'].find((dtype) => types.includes(dtype));
    ensure(types.length > 0);
    return usual && !this.chance(this.habits.rareTypes ? 0.6 : this.habits.anyType) ? usual : this.pick(types);
  }

  // Operands

  size() {
    const { openSizes, hasEmpty } = this.habits;
    if (openSizes.length > 0 && this.chance(0.35)) return this.pick(openSizes);
    if (hasEmpty && this.chance(0.04)) return 0;
    // The larger ones lie around the widths of vectors and tiles.
    return this.chance(0.12) ? this.pick([7, 8, 9, 16, 17, 33, 66]) : this.pick([1, 1, 2, 2, 3, 3, 4, 4, 5, 6]);
  }

  shape(rank) {
    const dims = range(rank).map(() => this.size());
    return most(productOf(dims)) <= MAX_OPERAND_SIZE / 2 ? dims : this.shape(rank);
  }

  /** An axis of a tensor of this rank. From opset 11 on it may count from the end. */
  axis(rank, axis = this.between(0, rank - 1)) {
    return this.opset >= 11 && this.chance(0.3) ? axis - rank : axis;
  }

  /** `element` is given the run and the position. */
  input(dtype, dims, element = elementsOf(this, this.habits, dtype), mayOpen = false) {
    if (!isPortable(dtype)) return this.op('Cast', [this.input('float32', dims, element)], { to: dtype });
    ensure(most(productOf(dims)) <= 4 * MAX_OPERAND_SIZE);
    const data = RUNS.map((run) =>
      tabulate(
        dtype,
        dims.map((size) => sizeIn(size, run)),
        (i) => element(run, i),
      ),
    );
    const value = new Value(this.#freshName(), data);
    const shape = dims.map((size) =>
      isFixed(size) && !(mayOpen && this.chance(this.habits.unusual / 4)) ? size : this.#nameOf(size),
    );
    this.#whole.named.set(value.name, value);
    this.inputs.push({ port: { name: value.name, dtype, shape }, value });
    return value;
  }

  #nameOf(size) {
    const { sizeNames } = this.#whole;
    if (this.chance(0.08)) return '?';
    return getOrInsert(sizeNames, String(size), () => 'NTHWKLMPQ'[sizeNames.size] ?? `S${sizeNames.size}`);
  }

  /** Mostly a constant, where its shape allows that. */
  weights(dtype, dims, element = undefined) {
    if (!dims.every(isFixed) || this.chance(this.habits.unusual)) return this.input(dtype, dims, element);
    const run = this.chance(0.15) ? 1 : 0;
    const draw = element ?? elementsOf(this, this.habits, dtype);
    return tabulate(dtype, dims, (i) => draw(run, i));
  }

  /** Sizes, bounds or indices, as a vector or with these dims. It is fed where they differ between the runs. */
  numbers(entries, dtype = 'int64', dims = [entries.length]) {
    const entryIn = (run, i) => (Array.isArray(entries[i]) ? entries[i][run] : entries[i]);
    return entries.some(Array.isArray) ? this.input(dtype, dims, entryIn) : this.weights(dtype, dims, entryIn);
  }

  /** Axes or steps, which are seldom fed. */
  axes(entries, dtype = 'int64', dims = [entries.length]) {
    const entryAt = (_, i) => entries[i];
    return this.habits.feedsAxes && this.chance(0.5)
      ? this.input(dtype, dims, entryAt)
      : tabulate(dtype, dims, (i) => entries[i]);
  }

  /** A value that passes a test, the latest for choice. */
  earlier(fits) {
    const values = this.values.filter(fits);
    return this.chance(0.7) ? values.at(-1) : this.pick(values);
  }

  /**
   * The main operand of a node: an earlier value where one suits, or else a new input. `types` is a list, or the name of
   * the operator.
   */
  operand(types, lowest = 0, highest = MAX_RANK) {
    const allowed = typeof types === 'string' ? this.typesOf(types) : types;
    const hasRank = (value) =>
      value.rank >= lowest && value.rank <= highest && most(productOf(value.dims)) <= MAX_OPERAND_SIZE;
    const found = this.earlier((value) => hasRank(value) && allowed.includes(value.dtype));
    if (found && this.chance(0.9)) return found;
    const dtype = this.dtype(allowed);
    const other = this.earlier((value) => hasRank(value) && value.dtype !== 'string');
    if (other && dtype !== 'string' && this.chance(0.5)) return this.op('Cast', [other], { to: dtype });
    const rank = Math.min(Math.max(this.pick([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5]), lowest), highest);
    return this.shaped(dtype, this.shape(rank));
  }

  /** A new main operand, which is seldom a constant. */
  shaped(dtype, dims) {
    const source = this.chance(this.habits.unusual / 2) && this.weights(dtype, dims);
    if (source && !source.name) return this.constant(source);
    const value = source || this.input(dtype, dims, undefined, true);
    this.values.push(value);
    return value;
  }

  /** A constant with a name, which several nodes can read. */
  constant(value) {
    if (value.name) return value;
    return this.opset < 9 && !isFloat(value.dtype) ? this.op('Identity', [value]) : this.op('Constant', [], { value });
  }
}
