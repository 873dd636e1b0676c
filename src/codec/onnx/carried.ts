// What the ONNX importer leaves for the ONNX exporter, since the IR has no use for it.
import type { SourceNode } from '../../base/errors.ts';
import type { AttributeProto, ModelProto, TypeProto } from './schema.ts';

export class CarriedDetails {
  readonly opset: number;
  readonly header: Pick<ModelProto, 'domain' | 'model_version'>;
  /** The version of each domain, since an operator of another domain is written as it was read. */
  readonly versions: ReadonlyMap<string | undefined, number>;
  graphDoc?: string;
  readonly nodeDocs = new Map<SourceNode, string>();
  /** As the file declares them, for outputs whose type inference cannot reach. */
  readonly outputTypes = new Map<string, TypeProto | undefined>();

  constructor(opset: number, { domain, model_version, opset_import }: ModelProto) {
    this.versions = new Map(opset_import.map((entry) => [entry.domain, Number(entry.version ?? 1)]));
    this.opset = opset;
    this.header = { domain, model_version };
  }
}

/** The `spelling` of a Foreign node that came from ONNX. */
export interface ForeignSpelling {
  readonly domain: string;
  readonly version: number;
  readonly type: string;
  readonly attributes: readonly AttributeProto[];
  /** Whether the source named each result. */
  readonly named: readonly boolean[];
  /** The opset that its subgraphs are written at, if it has any. */
  readonly innerOpset?: number;
}
