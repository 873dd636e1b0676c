// Turns calls into the tensors and operators of subgraphs.
import { getOrInsert } from '../../base/arrays.ts';
import type { ByteSource } from '../../base/bytes.ts';
import type { DType } from '../../base/dtype.ts';
import { assert } from '../../base/errors.ts';
import { packedSource } from '../../base/packed.ts';
import type { Quantization } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import { TensorPool } from '../../base/tensor-pool.ts';
import { type Region, Value } from '../../ir/graph.ts';
import type { Shape, TensorType } from '../../ir/types.ts';
import { sameQuantization } from '../../ops/quantized/index.ts';
import {
  apply,
  type Call,
  type Operand,
  Quantized,
  type Result,
  type Settings,
  type Subgraph,
  typeOf,
} from './calls.ts';
import { dataPositions, heldAs, KERNELS, type Runtime } from './kernels.ts';
import type { Selection } from './selection.ts';
import { copied, ints } from './spelling/table.ts';

/** The quantisation of tensors that must all have the same. Whoever first reads them as real numbers settles it. */
interface Label {
  quantization?: Quantization;
  joined?: Label;
}

export class WrittenTensor {
  readonly dtype: DType | 'resource';
  readonly shape?: Shape;
  readonly index: number;
  name?: string;
  /** The number of its data among the file's buffers. */
  buffer?: number;
  isVariable?: boolean;
  #label: Label = {};

  constructor(index: number, dtype: DType | 'resource', shape: Shape | undefined) {
    this.index = index;
    this.dtype = dtype;
    this.shape = shape;
  }

  get quantization(): Quantization | undefined {
    return this.#root().quantization;
  }

  /** Gives it a quantisation, unless it has another already. */
  takes(quantization: Quantization): boolean {
    const label = this.#root();
    label.quantization ??= quantization;
    return label.quantization === quantization || sameQuantization(label.quantization, quantization);
  }

  /** Ties its quantisation to that of another tensor, unless they differ already. */
  joins(other: WrittenTensor): boolean {
    const own = this.#root();
    if (own.quantization && !other.takes(own.quantization)) return false;
    if (own !== other.#root()) own.joined = other.#root();
    return true;
  }

  #root(): Label {
    while (this.#label.joined) this.#label = this.#label.joined;
    return this.#label;
  }
}

export interface WrittenOperator {
  readonly builtin: string;
  readonly inputs: readonly (WrittenTensor | undefined)[];
  readonly outputs: readonly WrittenTensor[];
  readonly settings?: Settings;
  readonly subgraphs?: readonly SubgraphWriter[];
}

/** What the subgraphs of a file share. */
export class FileScope {
  readonly runtime: Runtime;
  readonly selection: Selection;
  readonly subgraphs: SubgraphWriter[] = [];
  /** The first is empty, and stands for none. */
  readonly buffers: (ByteSource | undefined)[] = [undefined];
  readonly pool = new TensorPool();
  readonly #numbers = new Map<Tensor, number>();

  constructor(runtime: Runtime, selection: Selection) {
    this.runtime = runtime;
    this.selection = selection;
  }

  bufferOf(tensor: Tensor): number {
    return getOrInsert(this.#numbers, tensor, () => this.buffers.push(packedSource(tensor)) - 1);
  }
}

const mayBeQuantized = (dtype: DType): boolean => ['int8', 'uint8', 'int16'].includes(dtype);

export class SubgraphWriter {
  readonly index: number;
  readonly tensors: WrittenTensor[] = [];
  readonly operators: WrittenOperator[] = [];
  readonly inputs: WrittenTensor[] = [];
  readonly outputs: WrittenTensor[] = [];
  readonly #file: FileScope;
  readonly #values = new Map<Value, WrittenTensor>();
  readonly #calls = new Map<Call, readonly WrittenTensor[]>();
  readonly #constants = new Map<Tensor, Map<string, WrittenTensor>>();

  constructor(file: FileScope) {
    this.#file = file;
    this.index = file.subgraphs.push(this) - 1;
  }

  add(dtype: DType | 'resource', shape: Shape | undefined): WrittenTensor {
    const tensor = new WrittenTensor(this.tensors.length, dtype, shape);
    this.tensors.push(tensor);
    return tensor;
  }

  define(value: Value, tensor = this.#ofType(value.tensor)): WrittenTensor {
    this.#values.set(value, tensor);
    return tensor;
  }

  writeNodes(region: Region): void {
    for (const [node, results] of this.#file.selection.within(region)) {
      const first = this.tensors.length;
      for (const [i, result] of results.entries()) {
        const tensor = this.tensorOf(result);
        if (node.outputs[i]) this.define(node.outputs[i], tensor);
        // A name tells a profile's reader where an operator came from, and would only fill a microcontroller's flash.
        if (tensor && tensor.index >= first && !this.#file.runtime.isMicro) tensor.name = node.sources[0]?.name;
      }
    }
  }

  /** The interpreter wants a tensor of its own for each output. A loop may hand an input back in the same place. */
  addOutput(result: Operand, mayPassOn = false): WrittenTensor {
    const tensor = this.tensorOf(result);
    const isOwn = !this.#isStatic(tensor) && !tensor.isVariable && ![...this.inputs, ...this.outputs].includes(tensor);
    const isPassedOn = mayPassOn && this.inputs[this.outputs.length] === tensor;
    const output = isOwn || isPassedOn ? tensor : this.tensorOf(this.#copyOf(result, tensor));
    this.outputs.push(output);
    return output;
  }

  tensorOf(x: Operand): WrittenTensor {
    if (x instanceof Tensor) return this.#constant(x);
    if (x instanceof Quantized) return this.#quantized(x);
    if (!(x instanceof Value)) return this.#written(x.call)[x.index];
    const tensor = x.constant ? this.#constant(x.constant) : this.#values.get(x);
    assert(tensor, 'a value is read before it is written');
    return tensor;
  }

  /** XNNPACK takes dequantised weights for a constant too, and never writes them to their tensor. */
  #isStatic(tensor: WrittenTensor): boolean {
    const maker = this.operators.findLast(({ outputs }) => outputs.includes(tensor));
    return Boolean((maker?.builtin === 'DEQUANTIZE' ? maker.inputs[0] : tensor)?.buffer);
  }

  /** XNNPACK corrupts memory where a branch's result is a RESHAPE of a constant. It leaves a CAST alone. */
  #copyOf(result: Operand, tensor: WrittenTensor): Operand {
    const isUnsafe = this.index > 0 && !this.#file.runtime.isMicro && this.#isStatic(tensor);
    return isUnsafe ? apply('CAST', [result], typeOf(result)) : copied(result);
  }

  #ofType({ dtype, shape }: TensorType): WrittenTensor {
    return this.add(heldAs(dtype, this.#file.runtime), shape);
  }

  #constant(given: Tensor, quantization?: Quantization): WrittenTensor {
    // A bias keeps its 64 bits.
    const dtype = quantization ? given.dtype : heldAs(given.dtype, this.#file.runtime);
    const data = this.#file.pool.first(dtype === given.dtype ? given : ints(given.values(), given.dims));
    const make = () => {
      const tensor = Object.assign(this.add(dtype, data.dims), {
        buffer: data.size > 0 ? this.#file.bufferOf(data) : 0,
      });
      if (quantization) tensor.takes(quantization);
      return tensor;
    };
    // Each reader of bare integers may come to quantise them in its own way.
    if (!quantization && mayBeQuantized(dtype)) return make();
    const forms = getOrInsert(this.#constants, data, () => new Map());
    return getOrInsert(forms, JSON.stringify(quantization ?? 0), make);
  }

  #quantized({ stored, quantization }: Quantized): WrittenTensor {
    const constant = stored instanceof Value ? stored.constant : stored;
    if (constant instanceof Tensor) return this.#constant(constant, quantization);
    const tensor = this.tensorOf(stored);
    if (tensor.takes(quantization)) return tensor;
    const copy = this.#unlabelled(stored);
    copy.takes(quantization);
    return copy;
  }

  /** The same integers, in a tensor that is yet to be given its quantisation. */
  #unlabelled(x: Operand): WrittenTensor {
    const { builtin, operands, settings } = (copied(x) as Result).call;
    const inputs = operands.map((operand) => operand && this.tensorOf(operand));
    const copy = this.#ofType(typeOf(x));
    this.operators.push({ builtin, inputs, outputs: [copy], settings });
    return copy;
  }

  #written(call: Call): readonly WrittenTensor[] {
    return getOrInsert(this.#calls, call, () => {
      const { builtin, operands, types, makesVariables } = call;
      const inputs = operands.map((operand) => operand && this.tensorOf(operand));
      const outputs = types.map((type) => Object.assign(this.#ofType(type), { isVariable: makesVariables }));
      if (KERNELS[builtin].picks && !call.rescales && mayBeQuantized(types[0].dtype)) {
        for (const output of outputs) output.joins(outputs[0]);
        for (const at of dataPositions(call)) {
          if (inputs[at]?.joins(outputs[0])) continue;
          inputs[at] = this.#unlabelled(operands[at] as Operand);
          inputs[at].joins(outputs[0]);
        }
      }
      const subgraphs = call.subgraphs?.map((subgraph) => this.#subgraph(subgraph));
      const numbers = Object.fromEntries(call.subgraphs?.map(({ field }, i) => [field, subgraphs?.[i].index]) ?? []);
      const settings = call.settings && { ...call.settings, value: { ...call.settings.value, ...numbers } };
      this.operators.push({ builtin, inputs, outputs, settings, subgraphs });
      return outputs;
    });
  }

  #subgraph({ field, params, results, region }: Subgraph): SubgraphWriter {
    const writer = new SubgraphWriter(this.#file);
    writer.inputs.push(...params.map((param) => writer.define(param)));
    if (region) writer.writeNodes(region);
    for (const result of results) writer.addOutput(result, field === 'body_subgraph_index');
    return writer;
  }
}
