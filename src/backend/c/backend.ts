import { fail } from '../../base/errors.ts';
import { type Backend, processorAccepts } from '../backend.ts';
import type { ModuleFiles } from '../module/script.ts';
import { type COptions, cFiles } from './files.ts';
import { PROCESSORS, type Processor } from './processors.ts';
import { withScales } from './scales.ts';
import { atOneStep } from './stream.ts';

/** Nothing here runs C, so what it emits is its files. */
export function cBackend(options: COptions): Backend<ModuleFiles> {
  const { prefix = 'model', cpu = 'generic', capacity = 1 } = options;
  if (!/^[a-z]\w*$/i.test(prefix)) fail('usage', `the prefix '${prefix}' is not a C name that starts with a letter`);
  if (!Object.hasOwn(PROCESSORS, cpu)) fail('usage', `the cpu must be one of ${Object.keys(PROCESSORS).join(', ')}`);
  if (capacity !== (capacity | 0) || capacity < 1)
    fail('usage', `the capacity must be a whole number from 1, and is ${capacity}`);
  return {
    machine: PROCESSORS[cpu as Processor],
    accepts: processorAccepts,
    hasStateSegment: false,
    specialize: (model) => withScales(atOneStep(model)),
    emit: (program, model) => cFiles(program, model, prefix, options),
    files: (files) => files,
  };
}
