// Recognises a convolution in a product, by its strides: a step along its taps moves the left factor as some steps
// along its rows do.
import { permute, range } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import { type Shape, staticShape } from '../../../ir/types.ts';
import { extentsOf, type ProductKernel, withRole } from '../../fuse/kernel.ts';
import { estimate, isKnownAhead, orderOf, type View } from '../../memory/view.ts';

/** An axis along which a window slides, one position at a time. */
export interface Slide {
  readonly rowAxis: number;
  readonly depthAxis: number;
  readonly dilation: number;
  /** How many taps the window has along it. */
  readonly window: number;
}

/** In float32, of one group, by weights that are known ahead. */
export interface Convolution {
  readonly rows: Shape;
  /** In the order in which the input lies. The channels come last, and lie side by side. */
  readonly depth: readonly number[];
  readonly columns: number;
  /** Of shape [...rows, ...depth]. */
  readonly input: View;
  /** In the order of the rows. */
  readonly slides: readonly Slide[];
}

function slidesOf(rows: Shape, depth: readonly number[], strides: readonly Dim[]): Slide[] {
  const candidates = range(depth.length - 1).flatMap((depthAxis) =>
    rows.flatMap((length, rowAxis) => {
      const window = depth[depthAxis];
      const stride = strides[rows.length + depthAxis];
      const dilation = estimate(stride) / estimate(strides[rowAxis]);
      const slides = Number.isInteger(dilation) && dilation > 0 && dim.mul(strides[rowAxis], dilation) === stride;
      return slides && window > 1 && length !== 1 ? { rowAxis, depthAxis, dilation, window } : [];
    }),
  );
  // A step down an image is also many steps along it, so the least dilation is the one that was meant.
  const slides: Slide[] = [];
  for (const slide of candidates.sort((a, b) => a.dilation - b.dilation))
    if (slides.every(({ rowAxis, depthAxis }) => rowAxis !== slide.rowAxis && depthAxis !== slide.depthAxis))
      slides.push(slide);
  return slides.sort((a, b) => a.rowAxis - b.rowAxis);
}

export function asConvolution({ axes, expression: { left, right } }: ProductKernel): Convolution | undefined {
  const [batch, rows, [columns], terms] = (['batch', 'row', 'column', 'reduce'] as const).map((role) =>
    extentsOf(withRole(axes, role)),
  );
  if ([left, right].some(({ buffer }) => buffer.dtype !== 'float32') || dim.product(batch) !== 1) return undefined;
  const rowStrides = left.strides.slice(batch.length, batch.length + rows.length);
  const termStrides = left.strides.slice(batch.length + rows.length);
  const order = orderOf(termStrides);
  const depth = staticShape(permute(terms, order));
  const strides = [...rowStrides, ...permute(termStrides, order)];
  if (!depth || strides.at(-1) !== 1 || !isKnownAhead(right, [columns])) return undefined;
  const slides = slidesOf(rows, depth, strides);
  return slides.length > 0 ? { rows, depth, columns: Number(columns), input: { ...left, strides }, slides } : undefined;
}
