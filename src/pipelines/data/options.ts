// The options that say how sound and pictures become tensors, and tensors sound and pictures.

export type Range = readonly [black: number, white: number];

export interface DataFlags {
  readonly layout?: string;
  readonly sampleRate?: number;
  readonly outputRate?: number;
  readonly pixelRange?: Range;
  readonly pixelMean?: readonly number[];
  readonly pixelStd?: readonly number[];
  readonly outputRange?: Range;
  readonly colors?: 'rgb' | 'bgr' | 'gray';
  readonly resize?: 'stretch' | 'crop';
}
