// `unspool/ort` in Node. Its types are those of index.ts.
import { openPathOrSource } from '../node/load.ts';
import { sessionClass } from './create.ts';
import { envFor, listSupportedBackends } from './env.ts';
import { Tensor } from './tensor.ts';

const env = envFor('node');
const cores = process.getBuiltinModule('node:os').availableParallelism();
const InferenceSession = sessionClass({ open: openPathOrSource, env, cores });

export { env, InferenceSession, listSupportedBackends, Tensor };
export default { InferenceSession, Tensor, env, listSupportedBackends };
