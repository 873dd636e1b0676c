import { DTYPES } from '../../base/dtype.ts';
import type { Port, PortInfo } from '../../runtime/manifest.ts';

export const portOf = (info: PortInfo): Port => ({ ...info, array: DTYPES[info.type].storage?.name ?? 'Array' });
