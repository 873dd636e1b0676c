/** One channel of samples in a tensor, all of whose other axes have size 1. */
interface Channel {
  readonly name: string;
  readonly dims: readonly number[];
  readonly axis: number;
}

/** How a stream takes and gives sound, as plain JSON. */
export interface SoundLayout {
  /** The rate that the model was made for. */
  readonly rate: number;
  readonly input: Channel;
  readonly output?: Channel & { readonly skip: number };
  readonly step: number;
  readonly stepsPerCall: number;
}
