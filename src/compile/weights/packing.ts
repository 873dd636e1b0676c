// Where the weights of a product lie, before and after they are packed.
import type { DType } from '../../base/dtype.ts';
import type { View } from '../memory/view.ts';

/** So many weights come from memory at every call. */
export const UNCACHED_ELEMENTS = 2 ** 22;

/** A strided window on weights, of shape [...batch, ...depth, columns]. */
export interface Window {
  readonly offset: number;
  readonly strides: readonly number[];
  readonly batch: readonly number[];
  readonly depth: readonly number[];
  /** How many of the depth's last axes become one run of words. */
  readonly runAxes: number;
  readonly columns: number;
}

export interface Panels {
  /** Of shape [...batch, panels, ...depth, width], with the depth's run as one axis that counts words. */
  readonly words: View;
  /** Of the elements in the words. */
  readonly dtype: DType;
  readonly scaling?: PanelScaling;
}

interface PanelScaling {
  /** How much of a run shares a scale. */
  readonly block: number;
  /** Of shape [...batch, panels, blocks in a run, width], as are the zero points. */
  readonly scales: View;
  readonly zeros: number | View;
}

export interface Packing {
  readonly window: Window;
  readonly width: number;
  readonly panels: Panels;
}
