// The package has types only for its full build, which reads files and URLs too.
declare module 'exifr/dist/mini.esm.mjs' {
  export { orientation } from 'exifr';
}

// This build is the one that both Node and bundlers read. The package's own types say only `object` of the chunks.
declare module 'wavefile/dist/wavefile.js' {
  type Fields = 'audioFormat' | 'numChannels' | 'sampleRate' | 'blockAlign' | 'bitsPerSample';
  interface Chunks {
    readonly fmt: Readonly<Record<Fields, number>> & { readonly subformat: readonly number[] };
    readonly data: { readonly chunkSize: number; readonly samples: Uint8Array };
  }
  const wavefile: { WaveFile: new (bytes?: Uint8Array) => import('wavefile').WaveFile & Chunks };
  export default wavefile;
}
