// Where many rows use encoded weights, a strip of them is decoded once, and the tiles then multiply plain float32.
import { range } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { View } from '../../memory/view.ts';
import { levelsIn } from '../../weights/levels.ts';
import { allocateScratch } from '../context.ts';
import { loadVector, type StripPlace, vectorIn, vectorsIn } from './place.ts';
import type { Gemm } from './plan.ts';
import { forEachBlock, forEachWord, scalesOf, zerosOf } from './words.ts';

/** Integer products take the levels as they are. */
export const decodesStrips = ({ encoded, leftBlocks }: Gemm): boolean => Boolean(encoded && !leftBlocks);

/** Gives the same product with panels in which that strip alone is valid. */
export function withDecodedStrip(gemm: Gemm, place: StripPlace): Gemm {
  const { code, machine, tile, depth, encoded } = gemm;
  if (!encoded || !decodesStrips(gemm)) return gemm;
  const vectors = range(vectorsIn(gemm, place.strip));
  const shape = [Math.ceil(vectors.length / tile.vectors), ...depth, tile.vectors * machine.lanes];
  const { buffer, offset, strides } = allocateScratch(gemm, 'float32', shape);
  const panels: View = {
    buffer,
    offset: dim.sub(offset, dim.mul(place.strip.panel, strides[0])),
    strides: [...place.batch.map(() => 0), ...strides],
  };

  forEachBlock(gemm, (block) => {
    const zeros = vectors.map((v) => zerosOf(gemm, place, block, v));
    const scales = vectors.map((v) => scalesOf(gemm, place, block, v));
    forEachWord(gemm, block, ({ line, first, count }) => {
      for (const v of vectors) {
        const word = code.variable(loadVector(gemm, gemm.panels, place, line, v));
        const levelAt = levelsIn(word, encoded.dtype, zeros[v], (x) => code.variable(x));
        const scale = scales[v];
        for (const i of range(count)) {
          const target = vectorIn(gemm, panels, place, [...block.run, dim.add(first, i)], v);
          code.store(target, scale ? e.mul(levelAt(i), scale) : levelAt(i));
        }
      }
    });
  });
  return { ...gemm, panels, encoded: undefined };
}
