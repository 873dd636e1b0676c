// Walks a legalised graph, and gives each operator's `lower` the context that it works with.

import { getOrInsert, range, sameItems } from '../../base/arrays.ts';
import { assert, describeNode, fail, locate } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { hasEffect, isUsed, type Node, type Region, type Value } from '../../ir/graph.ts';
import { asList } from '../../ir/op.ts';
import { dimsIn, type Shape } from '../../ir/types.ts';
import { type Block, Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { flatten, unflatten } from '../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../loop-ir/lowering.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { fromFront } from '../../ops/tensor/slice.ts';
import { Memory } from '../memory/buffers.ts';
import type { CacheView } from '../memory/caches.ts';
import type { Header } from '../memory/header.ts';
import type { Persistent } from '../memory/persistent.ts';
import { accessAt, denseView, type View } from '../memory/view.ts';
import { CONTROL_FLOW, type ControlContext } from './control.ts';
import { Fuser } from './fuser.ts';
import { checkedIndex, OUT_OF_RANGE } from './indices.ts';
import type { KernelScheduler } from './kernel.ts';
import { Lazy, viewOf } from './lazy.ts';
import { inInt64, riskyParts } from './overflow.ts';
import { Sizes, TOO_LARGE } from './sizes.ts';
import { isCheapTable } from './tables.ts';
import { isReadOnce, neededNodes, sharedValues } from './uses.ts';

/** Fed integers are clamped to this, so that the sum of two cannot overflow. */
const MAX_ENTRY = 2 ** 30 - 1;

function countOf({ shape }: Operand): number {
  const count = dim.product(shape);
  if (typeof count === 'number') return count;
  return fail('needs-constant', 'the length of a list of sizes or positions must be known when compiling', {
    hint: `Give the shape of the input that decides it with ${option('shapes')}.`,
  });
}

export class GraphLowering implements ControlContext {
  readonly code = new Code();
  /** Runs whenever the inputs' shapes change. */
  readonly prologue = new Code();
  readonly header: Header;
  readonly memory: Memory;
  readonly sizes: Sizes;
  readonly fuser: Fuser;
  caches: ReadonlyMap<Value, CacheView> = new Map();
  persistent?: Persistent;
  readonly machine: Machine;
  readonly #scheduler: KernelScheduler;

  constructor(
    machine: Machine,
    header: Header,
    inputSymbols: ReadonlySet<Dim>,
    schedulerFor: (code: Code, memory: Memory) => KernelScheduler,
  ) {
    this.machine = machine;
    this.header = header;
    this.memory = new Memory(this.code, inputSymbols);
    this.sizes = new Sizes(this.code, this.prologue, inputSymbols);
    this.#scheduler = schedulerFor(this.code, this.memory);
    this.fuser = new Fuser(this.code, this.memory, this.#scheduler);
  }

  /** The statements, once all has been lowered. */
  finish(): Block {
    return this.#scheduler.finish?.(this.code.statements) ?? this.code.statements;
  }

  region(region: Region, args: readonly Lazy[], destinations: readonly ((() => View) | undefined)[] = []): Lazy[] {
    const operands = new Map<Value, Lazy>(region.params.map((param, i) => [param, this.#known(param) ?? args[i]]));
    const operandOf = (value: Value): Lazy => operands.get(value) as Lazy;
    for (const [param, operand] of operands) operand.reusableInPlace &&= isReadOnce(param);
    const needed = neededNodes(region);
    const shared = sharedValues(region, needed);
    const { results } = region;
    for (const node of region.nodes()) {
      const label = node.sources[0]?.name ?? node.op.name;
      const inputs = node.inputs.map((input) => input && operandOf(input));
      const outputs = this.code.labelled(label, () => this.#node(node, inputs, needed.has(node)));
      if (!needed.has(node)) continue;
      for (const [i, value] of node.outputs.entries()) {
        const output = outputs[i];
        if (!isUsed(value)) continue;
        assert(output?.dtype === value.dtype, `${node.op.name} is lowered to a result of the wrong type`);
        assert(this.sizes.areBound(value.shape), `${node.op.name} leaves a size unmeasured`);
        operands.set(value, output);
        output.reusableInPlace &&= isReadOnce(value);
        output.contents ??= value.tensor.contents;
        if (output.cost === 0) continue;
        output.label ||= label;
        const cache = this.caches.get(value);
        if (cache) output.destination = () => cache.view;
        output.destination ??= destinations.find((destination, k) => destination && results[k] === value);
        if (cache) this.fuser.stored(output);
        else if (shared.has(value) && !isCheapTable(output)) this.fuser.share(output);
      }
    }
    return results.map(operandOf);
  }

  scalar(x: Lazy): Expr {
    return this.#element(x, 0);
  }

  allocate(dtype: Lazy['dtype'], shape: Shape): View {
    return denseView(this.memory.allocate(dtype, shape), shape);
  }

  #element(x: Operand, position: number): Expr {
    const source = x instanceof Lazy && x.cost === 0 ? x : this.fuser.stored(x);
    return source.at(unflatten(position, x.shape));
  }

  /** A value that needs no code: a constant, or integers that follow from shapes. */
  #known(value: Value): Lazy | undefined {
    if (value.constant) return Object.assign(this.fuser.constant(value.constant), { contents: value.tensor.contents });
    const contents = dimsIn(value.tensor);
    if (!contents) return undefined;
    const entries = contents.map((entry) => {
      if (typeof entry === 'number') return e.literal(value.dtype, entry);
      if (value.dtype === 'int64' && riskyParts(entry).length > 0) return inInt64(entry);
      this.sizes.requireFit(riskyParts(entry).filter((part) => part !== entry));
      return e.cast(e.size(entry), value.dtype);
    });
    const operand = this.fuser.map(value.shape, [], (index) => {
      const position = flatten(index, value.shape);
      if (typeof position === 'number') return entries[position] ?? e.literal(value.dtype, 0);
      return entries.reduce((rest, entry, i) => e.select(e.eq(e.size(position), i), entry, rest));
    });
    return Object.assign(operand, { contents });
  }

  #node(node: Node, inputs: readonly (Lazy | undefined)[], isNeeded: boolean): readonly (Lazy | undefined)[] {
    const place = describeNode(node.sources[0] ?? { name: '', op: node.op.name });
    try {
      this.sizes.check(node.guards.map((guard) => ({ ...guard, complaint: `${place}: ${guard.complaint}` })));
      const known = node.outputs.map((output) => this.#known(output));
      if (known.every(Boolean) && !hasEffect(node)) return known;
      this.sizes.requireFit(node.outputs.flatMap((output) => (isUsed(output) ? output.shape : [])));
      if (!isNeeded) return [];
      const control = CONTROL_FLOW.get(node.op);
      if (control) return control(this, node, inputs, place);
      return asList(node.op.lower?.(inputs, node.attrs, this.#context(node, inputs, place))) as readonly Lazy[];
    } catch (error) {
      throw locate(error, { node: node.sources[0] });
    }
  }

  #context(node: Node, inputs: readonly (Operand | undefined)[], place: string): LowerContext {
    const { code, fuser, sizes } = this;
    const results = node.outputs.map((output) => ({ dtype: output.dtype, shape: output.shape, used: isUsed(output) }));
    const fresh = node.symbols.map(({ symbol }) => symbol);
    const read = new Map<Operand, Dim[]>();
    const entries = (x: Operand) =>
      getOrInsert(read, x, () => range(countOf(x)).map((position) => this.#entry(x, position)));
    const requireAtMost: LowerContext['requireAtMost'] = (left, right, complaint) => {
      if (!dim.provedAtMost(left, right))
        sizes.check([{ relation: 'atMost', left, right, complaint: `${place}: ${complaint}` }]);
    };
    // A GPU's kernels cannot reach the header.
    const site = { place, header: this.machine.workgroups ? undefined : this.header, clampedAt: MAX_ENTRY };
    const measure: LowerContext['measure'] = (size, value) =>
      sizes.bind(size, () => {
        const given = value();
        if (!e.isExpr(given)) sizes.requireFit([given]);
        const measured = code.variable(e.asExpr(given));
        code.require(e.le(0, measured), `${place}: a size is negative`);
        // A cast saturates, and a fed integer is clamped: neither is the size that was meant.
        code.require(e.lt(measured, MAX_ENTRY), `${place}: ${TOO_LARGE}`);
        return measured;
      });
    return {
      machine: this.machine,
      shape: results[0].shape,
      results,
      elementwise: (operands, combine, shape = results[0].shape) => fuser.elementwise(operands, combine, shape),
      map: (shape, sources, element) => fuser.map(shape, sources, element),
      encoded: (weights) => fuser.encoded(weights),
      reshape: (x, shape) => fuser.reshape(x, shape),
      assemble: (assembly) => fuser.assemble(assembly),
      reduce: (reduction) => fuser.reduce(reduction),
      product: (product) => fuser.product(product),
      softmax: (scores) => fuser.softmax(scores),
      attend: (weights, values) => fuser.attend(weights, values, results[0].shape),
      stored: (x, order) => fuser.stored(x, order),
      allocate: (dtype, shape, initial) => {
        const own =
          initial instanceof Lazy && initial.reusableInPlace && sameItems(initial.shape, shape) && initial.view;
        const view = own || this.allocate(dtype, shape);
        if (initial) fuser.write(initial, view);
        return Object.assign(viewOf(view, shape), { reusableInPlace: true });
      },
      write(value, target) {
        assert(target instanceof Lazy && target.view, 'what is written to is not in memory');
        fuser.write(value, target.view);
      },
      table: (name, dtype, length, entry) =>
        this.persistent?.computed(name, dtype, [length], (filling, view) =>
          filling.repeat(length, (i) => filling.store(accessAt(view, [i]), e.cast(entry(e.size(i)), dtype))),
        ).buffer,
      draw: (seed) => this.header.draw(code, seed),
      routine: (build) => code.kernel('routine', () => build(code)),
      entries,
      shapeFrom: (vector) =>
        entries(vector).map((entry, i) => {
          const size = node.input(inputs.indexOf(vector)).tensor.contents?.[i] ?? fresh.shift() ?? entry;
          measure(size, () => entry);
          return size;
        }),
      measure,
      checkedIndex: (index, length, wraps = true) => checkedIndex(site, index, length, wraps),
      checkedEntry(x, length) {
        const [entry] = entries(x);
        // The guards below would stop the program too, and could not say the value.
        if (site.header && !x.constant && !x.contents) code.variable(checkedIndex(site, e.size(entry), length, true));
        const position = fromFront(entry, length);
        requireAtMost(0, position, OUT_OF_RANGE);
        requireAtMost(dim.add(position, 1), length, OUT_OF_RANGE);
        return position;
      },
      requireAtMost,
    };
  }

  #entry(x: Operand, position: number): Dim {
    const known = x.constant ? Number(x.constant.values()[position]) : x.contents?.[position];
    if (typeof known === 'number') return dim.clamp(known, -MAX_ENTRY, MAX_ENTRY);
    if (known) {
      this.sizes.requireFit([known]);
      return known;
    }
    const clamped = e.clamp(e.cast(this.#element(x, position), 'int64'), -MAX_ENTRY, MAX_ENTRY);
    const symbol = this.code.symbol(e.cast(clamped, 'int32'), { min: -MAX_ENTRY, max: MAX_ENTRY });
    this.sizes.markBound(symbol);
    return symbol;
  }
}
