// PyTorch fixes the length of a recurrent layer as it exports it, though the operator takes any. The user may open it again.
// Whatever Python worked out from the old size is a plain number in the graph, so that is safe only where there is none.
import { complete, range, sameItems } from '../../../base/arrays.ts';
import type { Notify } from '../../../base/notices.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { productOf, sizesOf } from '../../../ops/build/index.ts';
import { type BoundArgument, bindArguments, type OperatorCall } from '../aten/dispatch.ts';
import { extentOf } from '../aten/operands.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import { type IValue, intFrom, knownItems, Sym, Tuple } from '../machine/values.ts';

/** A size of an input that the export fixed, and that the user has opened. */
export interface FreedSize {
  readonly what: string;
  /** A symbol, or the number that the user gave for it. */
  readonly size: dim.Dim;
  readonly fixed: number;
}

/** The first argument of a node, with the shape that it had in the export. */
interface Operand {
  readonly value: Value;
  readonly old: readonly dim.Dim[];
}

const RECURRENT = ['lstm', 'gru', 'rnn_tanh', 'rnn_relu'];
const RESHAPES = ['view', 'reshape', '_unsafe_view', 'unflatten'];
const CUTS = ['select', 'slice', 'narrow', 'split', 'split_with_sizes', 'chunk', 'tensor_split'];

/** The parameters to which a program may pass what it has worked out. The others are axes and settings. */
const isAmount = ({ name, type }: BoundArgument): boolean =>
  /^(Operand|Complex|Scalar|SymInt)\b/.test(type)
    ? !['padding_idx', 'normalized_shape', 'exponent', 'min_val', 'max_val'].includes(name)
    : ['size', 'step', 'chunks', 'sections', 'scale', 'scale_factors'].includes(name);

const numbersIn = (x: IValue | undefined = null): number[] =>
  (knownItems(x) ?? [x]).flatMap((item) => (typeof item === 'bigint' || typeof item === 'number' ? Number(item) : []));

const extentsOf = (sizes: readonly IValue[]): readonly dim.Dim[] | undefined =>
  complete(
    sizes.map((size) =>
      typeof size === 'bigint' ? Number(size) : size instanceof Sym ? extentOf(size.value) : undefined,
    ),
  );

/** Those of the first axis, of the first two, and so on, after a 1. */
const runningProducts = (shape: readonly dim.Dim[]): dim.Dim[] =>
  range(shape.length + 1).map((count) => dim.product(shape.slice(0, count)));

const isChanged = ({ value, old }: Operand, axis: number): boolean => value.shape.at(axis) !== old.at(axis);

/** A number in a reshape's target that was the product of some neighbouring axes becomes that product again. */
function reopened(b: Builder, { value, old }: Operand, sizes: readonly IValue[]): readonly IValue[] {
  const target = extentsOf(sizes);
  // A -1 lets the number be meant as it stands, and a size that was 1 could belong to either neighbour.
  if (!target || target.includes(-1) || old.some((size, axis) => size === 1 && value.shape[axis] !== 1)) return sizes;
  const products = runningProducts(old);
  const ends = runningProducts(target).map((product) => products.indexOf(product));
  return sizes.map((size, i) =>
    typeof size === 'bigint' && ends[i] >= 0 && ends[i + 1] > ends[i]
      ? intFrom(b, productOf(b, sizesOf(b, value, range(ends[i + 1] - ends[i], ends[i]))))
      : size,
  );
}

/** A wrong size makes a reshape fail, unless a -1 makes up the difference. That is safe if it stands for whole axes. */
function isSafeReshape(shape: readonly dim.Dim[], sizes: readonly IValue[]): boolean {
  const target = extentsOf(sizes);
  const open = sizes.indexOf(-1n);
  if (open < 0 || !target) return open < 0;
  return (
    runningProducts(shape).includes(dim.product(target.slice(0, open))) &&
    runningProducts(shape.toReversed()).includes(dim.product(target.slice(open + 1)))
  );
}

export class FreedSizes {
  readonly #freed: readonly FreedSize[];
  /** The lengths and the batches of recurrent layers, where they are not the export's. */
  readonly #recurrent: dim.Dim[] = [];
  /** The shapes of those layers' initial states, which PyTorch spells out. */
  readonly #states: (readonly dim.Dim[])[] = [];
  readonly #doubts: { readonly reason: string; readonly shape?: readonly dim.Dim[] }[] = [];

  constructor(freed: readonly FreedSize[]) {
    this.#freed = freed;
  }

  /** Gives the arguments to call a node's operator with. `declared` is the sizes that the file gives the first. */
  adjust(b: Builder, node: string, call: OperatorCall, declared: readonly (number | string)[] = []): readonly IValue[] {
    const { name, args } = call;
    if (this.#freed.length === 0) return args;
    const [self, second] = args;
    const x = self instanceof TorchTensor ? this.#operand(partsOf(self.read(b))[0], declared) : undefined;
    if (x && RECURRENT.includes(name)) this.#noteLayer(b, x, second);
    const last = knownItems(args.at(-1) ?? null);
    if (x && last && RESHAPES.includes(name)) {
      const axes = name === 'unflatten' ? numbersIn(second) : range(x.value.rank);
      const shape = axes.flatMap((axis) => x.value.shape.at(axis) ?? []);
      if (axes.some((axis) => isChanged(x, axis)) && !isSafeReshape(shape, last)) this.#doubt(node, call);
      return name === 'unflatten' ? args : [self, new Tuple(reopened(b, x, last))];
    }
    if (this.#mayHoldOldSize(call, x)) this.#doubt(node, call);
    return args;
  }

  /** For when the graph is built. */
  check(notify: Notify): void {
    const [first] = this.#freed;
    const isRecurrent = ({ size }: FreedSize) =>
      this.#recurrent.some((own) => typeof size === 'number' || dim.dependsOn(own, size));
    const stray = this.#freed.find((size) => !isRecurrent(size));
    const doubt = this.#doubts.find(({ shape }) => !shape || !this.#states.some((state) => sameItems(state, shape)));
    if (!stray && !doubt) return;
    const { what, fixed } = stray ?? first;
    const reason = stray ? 'the model may depend on that in ways that the file does not show' : doubt?.reason;
    const remedy = 'An export with that axis in dynamic_shapes is safe.';
    notify('opened-size', `the export fixed ${what} at ${fixed}, and ${reason}. ${remedy}`);
  }

  #operand(value: Value, declared: readonly (number | string)[]): Operand {
    const fixedAt = (symbol: dim.Dim) => this.#freed.find(({ size }) => size === symbol)?.fixed;
    const old = value.shape.map((size, axis) =>
      typeof declared[axis] === 'number' ? declared[axis] : dim.substitute(size, fixedAt),
    );
    return { value, old };
  }

  #noteLayer(b: Builder, x: Operand, initial: IValue = null): void {
    this.#recurrent.push(...x.value.shape.slice(0, -1).filter((_, axis) => isChanged(x, axis)));
    for (const state of knownItems(initial) ?? [initial])
      if (state instanceof TorchTensor) this.#states.push(partsOf(state.read(b))[0].shape);
  }

  #doubt(node: string, call: OperatorCall): void {
    const size = /^(new_)?zeros$|^expand$/.test(call.name) && knownItems(call.args.at(-1) ?? null);
    const reason = `the numbers in the node '${node}' may have come from the sizes of the example`;
    this.#doubts.push({ reason, shape: (size && extentsOf(size)) || undefined });
  }

  #mayHoldOldSize(call: OperatorCall, x: Operand | undefined): boolean {
    // This is how `torch.tensor` is exported.
    if (call.name.startsWith('lift_fresh')) return true;
    const bound = bindArguments(call);
    const argument = (name: string) => bound.find((one) => one.name === name)?.value;
    const changed = x?.old.filter((_, axis) => isChanged(x, axis)) ?? [];
    if (numbersIn(argument('kernel_size')).some((size) => changed.includes(size))) return true;
    // And this is how a spectrogram is centred.
    if (argument('mode') === 'reflect' && new Set(numbersIn(argument('pad'))).size === 1) return false;
    if (x && CUTS.includes(call.name)) {
      const [axis = 0] = numbersIn(argument('dim'));
      if (!isChanged(x, axis)) return false;
      if (numbersIn(argument('index')).some((index) => index + 1 === x.old.at(axis))) return true;
    }
    const wasOne = this.#freed.some(({ fixed }) => fixed === 1);
    const isNeutral = (n: number) =>
      n === 0 || (Math.abs(n) === 1 && !(wasOne && n > 0)) || Math.abs(n) > dim.MAX_EXTENT;
    return !bound
      .filter(isAmount)
      .flatMap(({ value }) => numbersIn(value))
      .every(isNeutral);
  }
}
