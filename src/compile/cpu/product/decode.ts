// Encoded weights that are used many times are decoded once, and the tiles then multiply plain float32.
import { product, range } from '../../../base/arrays.ts';
import type { DType } from '../../../base/dtype.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import { MIN_ENCODED } from '../../legalize/encoded-weights.ts';
import type { View } from '../../memory/view.ts';
import { levelsIn } from '../../weights/levels.ts';
import { broadcastOver } from '../../weights/panels.ts';
import { allocateScratch } from '../context.ts';
import { loadVector, type StripPlace, vectorIn, vectorsIn } from './place.ts';
import type { Gemm } from './plan.ts';
import { forEachBlock, forEachWord, scalesOf, zerosOf } from './words.ts';

/** Integer products take the levels as they are. */
export const decodesStrips = ({ encoded, leftBlocks }: Gemm): boolean => Boolean(encoded && !leftBlocks);

/** Writes a strip's weights to panels of float32. */
function decodeStrip(gemm: Gemm, place: StripPlace, panels: View): void {
  const { code, encoded } = gemm;
  const vectors = range(vectorsIn(gemm, place.strip));
  forEachBlock(gemm, (block) => {
    const zeros = vectors.map((v) => zerosOf(gemm, place, block, v));
    const scales = vectors.map((v) => scalesOf(gemm, place, block, v));
    forEachWord(gemm, block, 1, ({ line, first, count }) => {
      for (const v of vectors) {
        const word = code.variable(loadVector(gemm, gemm.panels, place, line, v));
        const levelAt = levelsIn(word, encoded?.dtype as DType, zeros[v], (x) => code.variable(x));
        const scale = scales[v];
        for (const i of range(count)) {
          const target = vectorIn(gemm, panels, place, [...block.run, dim.add(first, i)], v);
          code.store(target, scale ? e.mul(levelAt(i), scale) : levelAt(i));
        }
      }
    });
  });
}

/** Gives the same product with panels in which that strip alone is valid. */
export function withDecodedStrip(gemm: Gemm, place: StripPlace): Gemm {
  const { machine, tile, depth } = gemm;
  if (!decodesStrips(gemm)) return gemm;
  const shape = [Math.ceil(vectorsIn(gemm, place.strip) / tile.vectors), ...depth, tile.vectors * machine.lanes];
  const { buffer, offset, strides } = allocateScratch(gemm, 'float32', shape);
  const panels: View = {
    buffer,
    offset: dim.sub(offset, dim.mul(place.strip.panel, strides[0])),
    strides: [...place.batch.map(() => 0), ...strides],
  };
  decodeStrip(gemm, place, panels);
  return { ...gemm, panels, encoded: undefined };
}

/**
 * Has the first call decode the weights for all the calls after it. That gains where they would stay in the cache as
 * float32: because they are few, or because all the model's are.
 */
export function withDecodedPanels(gemm: Gemm): Gemm {
  const { machine, persistent, tile, batch, depth, columns } = gemm;
  const areFew = dim.provedLess(dim.product([...batch, ...depth, columns]), MIN_ENCODED);
  if (!persistent || !decodesStrips(gemm) || !(areFew || gemm.weightBytes <= machine.floatWeightBytes)) return gemm;
  const width = tile.vectors * machine.lanes;
  const distinct = batch.map((extent, axis) => (gemm.panels.strides[axis] === 0 ? 1 : extent));
  const outer = [...distinct, dim.ceilDiv(columns, width)];
  const dims = [...outer, ...depth, width].map(Number);
  const panels = persistent.computed(gemm.panels, 'float32', dims, (code, view) =>
    code.forEach(outer, (index) => {
      const strip = { panel: index[batch.length], vectors: tile.vectors, spare: 0 };
      decodeStrip({ ...gemm, code }, { batch: index.slice(0, -1), strip }, view);
    }),
  );
  return { ...gemm, panels: broadcastOver(panels, distinct), encoded: undefined, panelBytes: 4 * product(dims) };
}
