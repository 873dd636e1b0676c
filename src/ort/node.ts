// `unspool/ort` in Node. Its types are those of index.ts.
import { openPathOrSource } from '../node/load.ts';
import { sessionFactory } from './create.ts';
import { env } from './env.ts';
import { Tensor } from './tensor.ts';

const InferenceSession = sessionFactory(openPathOrSource);

export { env, InferenceSession, Tensor };
export default { InferenceSession, Tensor, env };
