// `unspool/ort` in Node. Its types are those of index.ts.
import { sessionClass } from './create.ts';
import { envFor, listSupportedBackends } from './env.ts';
import { nodeHost } from './node/host.ts';
import { Tensor } from './tensor.ts';
import { wasmTarget } from './wasm.ts';

const env = envFor('node');
const InferenceSession = sessionClass({ env, host: nodeHost, target: wasmTarget });

export { env, InferenceSession, listSupportedBackends, Tensor };
export default { InferenceSession, Tensor, env, listSupportedBackends };
