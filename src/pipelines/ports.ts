// The names, layouts and types that a compiled model's caller asks of its inputs and outputs.
import { adjustPorts, type PortOptions } from '../export/common/ports.ts';
import { checkedNarrowing } from '../export/common/restrictions.ts';
import type { Model } from '../ir/model.ts';
import type { CallOptions } from './options.ts';
import { transform } from './pipeline.ts';

export interface ModulePortOptions extends PortOptions {
  /** Take and give int32 in place of int64. An output that does not fit is an error when the model runs. */
  readonly int32?: boolean;
}

export function withPortsAsAsked(source: Model, options: ModulePortOptions & CallOptions = {}): Model {
  const model = adjustPorts(source, options);
  return options.int32 ? transform(model, [checkedNarrowing(model)], options) : model;
}
