// Reads one ONNX model and compiles it. This folder is loaded only when there is something to compile.
import type { ByteSource } from '../../base/bytes.ts';
import { fail, locate } from '../../base/errors.ts';
import { memoryFolder } from '../../base/files.ts';
import { isObstacle, needsFacts } from '../../base/obstacles.ts';
import { Tensor } from '../../base/tensor.ts';
import { type GraphProto, ModelProto } from '../../codec/onnx/schema.ts';
import { decodeSource } from '../../codec/protobuf/decode.ts';
import { encode } from '../../codec/protobuf/encode.ts';
import { type WeightLayout, weightWriter } from '../../compile/memory/plan.ts';
import { importOnnx } from '../../import/onnx/index.ts';
import type { Model } from '../../ir/model.ts';
import { Foreign } from '../../ops/index.ts';
import { importGeneral, importModel, type Reader } from '../../pipelines/import.ts';
import { runReference } from '../../pipelines/reference.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import { copyOf } from '../ports.ts';
import { descriptionOf, graphFor } from './description.ts';
import type {
  Compiled,
  Compiler,
  Description,
  EmitOptions,
  Executable,
  Job,
  ModelSource,
  Refused,
  Shapes,
  Variant,
} from './interface.ts';
import { strictScalars } from './scalars.ts';
import { emitForGpu } from './webgpu.ts';

/** A target's share of compiling. What is wrong with the machine and not the model is no obstacle. */
export type Emit<Code> = (
  model: Model,
  options: EmitOptions,
) => Promise<{ manifest: Manifest; code: Code; binary: Uint8Array<ArrayBuffer>; weights: WeightLayout }>;

interface Parsed {
  readonly proto: ModelProto;
  readonly graph: GraphProto;
}

function parse(file: ByteSource): Parsed {
  const proto = decodeSource(ModelProto, file);
  return { proto, graph: proto.graph ?? fail('invalid-model', 'the model has no graph') };
}

/** For `catch`. */
function refusalFor(error: unknown): Refused {
  if (!isObstacle(error)) throw error;
  return { code: error.code, reason: error.reason };
}

export class ModelCompiler<Code> implements Compiler<Code> {
  readonly #source: ModelSource;
  readonly #emit: Emit<Code>;
  #parsed?: Parsed;
  /** The model as it was imported for the names and ranks of the latest feeds. Each variant is specialised from it. */
  #imported?: { readonly key: string; readonly read: Reader };

  constructor(source: ModelSource, emit: Emit<Code>) {
    this.#source = source;
    this.#emit = emit;
  }

  describe(): Promise<Description> {
    return this.#located(async () => {
      const { graph, proto } = this.#parse();
      return descriptionOf(graph, proto.functions);
    });
  }

  general(job: Job, shapes: Shapes): Promise<Compiled<Code> | Refused> {
    return this.#located(async () => {
      let model: Model | undefined;
      try {
        model = await this.#readerFor(job, {})({ shapes });
        return await this.#compile(model, job);
      } catch (error) {
        const feedsMayHelp = model ? !model.graph.allNodes().some((node) => node.is(Foreign)) : needsFacts(error);
        if (!feedsMayHelp) throw error;
        return refusalFor(error);
      }
    });
  }

  variant(job: Job, variant: Variant): Promise<Compiled<Code> | Refused> {
    return this.#located(async () => this.#compile(await this.#modelFor(job, variant), job)).catch(refusalFor);
  }

  async interpreter(job: Job, variant: Variant): Promise<Executable> {
    const model = await this.#located(() => this.#modelFor(job, variant));
    return {
      // A result may be a weight itself.
      run: (feeds) =>
        copyOf(runReference(model, Object.fromEntries(model.inputs.map(({ name }) => [name, feeds[name]])))),
      dispose() {},
    };
  }

  async #located<T>(action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      throw locate(error, { file: this.#source.label });
    }
  }

  #parse(): Parsed {
    this.#parsed ??= parse(this.#source.content);
    return this.#parsed;
  }

  #readerFor(job: Job, fed: Shapes): Reader {
    const { label, content } = this.#source;
    const { proto, graph } = this.#parse();
    const changed = graphFor(graph, fed);
    const file = changed ? encode(ModelProto, { ...proto, graph: changed }) : content;
    const files = { label, name: 'model.onnx', file, folder: memoryFolder(job.files) };
    return (facts) => importModel({ importer: importOnnx, format: 'onnx', files }, facts);
  }

  async #modelFor(job: Job, { ranks, shapes, pins }: Variant): Promise<Model> {
    const key = JSON.stringify(ranks);
    if (this.#imported?.key !== key) {
      const { read } = await importGeneral(this.#readerFor(job, ranks), { shapes: ranks });
      this.#imported = { key, read };
    }
    const constants = Object.entries(pins).map(([name, { type, dims, data }]) => [name, new Tensor(type, dims, data)]);
    return this.#imported.read({ shapes, pins: Object.fromEntries(constants) });
  }

  async #compile(model: Model, { options }: Job): Promise<Compiled<Code>> {
    const { manifest, code, binary, weights } = options.webgpu ? emitForGpu(model) : await this.#emit(model, options);
    const summary = { manifest, code, weightBytes: weights.bytes, scalars: strictScalars(model) };
    return { summary, binary, fill: weightWriter(weights) };
  }
}
