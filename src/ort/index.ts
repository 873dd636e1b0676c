// `unspool/ort`: onnxruntime's JavaScript interface. In Node, `InferenceSession` is replaced by one that takes paths.
import * as create from './create.ts';
import { type Env, envFor, listSupportedBackends } from './env.ts';
import type * as session from './session.ts';
import { Tensor } from './tensor.ts';
import { webHost } from './web/host.ts';
import { webTarget } from './web/target.ts';

export type { Env } from './env.ts';
export { type OnnxValue, Tensor, type TypedTensor } from './tensor.ts';

export const env: Env = envFor('web');

export type InferenceSession = session.Session;
export const InferenceSession = create.sessionClass({ env, host: webHost, target: webTarget() });

export declare namespace InferenceSession {
  export type SessionOptions = create.SessionOptions;
  export type RunOptions = session.RunOptions;
  export type FeedsType = session.Tensors;
  export type FetchesType = session.Fetches;
  export type ReturnType = session.Tensors;
  export type OnnxValueMapType = session.Tensors;
  export type ValueMetadata = session.ValueMetadata;
}

export { listSupportedBackends };
export default { InferenceSession, Tensor, env, listSupportedBackends };
