// Schedules fused kernels for a processor: a template for each kind chooses the loops, their order and their vectors.
import type { KernelScheduler } from '../fuse/kernel.ts';
import { emitAttention } from './attention/index.ts';
import type { KernelContext } from './context.ts';
import { emitMap } from './map.ts';
import { tryPairedProduct } from './paired-products.ts';
import { formOf } from './product/form.ts';
import { emitProduct } from './product/index.ts';
import { emitReduction } from './reduce.ts';
import { tryWinograd } from './winograd/index.ts';

export const cpuScheduler = (context: KernelContext): KernelScheduler => ({
  formOf: (product) => formOf(product, context.machine),
  schedule(kernel) {
    switch (kernel.kind) {
      case 'map':
        return context.code.kernel('map', () => emitMap(context, kernel));
      case 'reduce':
        return context.code.kernel('reduce', () => emitReduction(context, kernel));
      case 'product':
        return tryWinograd(context, kernel) || tryPairedProduct(context, kernel)
          ? undefined
          : emitProduct(context, kernel);
      case 'softmax':
      case 'attention':
        return emitAttention(context, kernel);
    }
  },
});
