import { describeRows } from './table.ts';

const LOOSE = { atol: 1e-4 };

describeRows('spectra', [
  ['%x: float32[N, 16, 1]', 'DFT(%x)', LOOSE],
  ['%x: float32[2, T, 2]', 'DFT(%x, inverse=true)', LOOSE],
  ['%x: float32[N, 10, T, 1]', 'DFT(%x, _, 1, onesided=true)', LOOSE],
  ['%x: float32[N, 5, 2]', 'DFT(%x, 8)', LOOSE],
  ['%x: float32[N, 9, 2]', 'DFT(%x, 4)', LOOSE],
  ['%x: float32[N, 5, 2]', 'DFT(%x, inverse=true, onesided=true)', LOOSE],
  ['%x: float32[N, 4, 2]', 'DFT(%x, 7, inverse=true, onesided=true)', LOOSE],
  ['%x: float32[N, 5*T, 1]', 'STFT(%x, 3, random[8])', LOOSE],
  ['%x: float32[2, 5*T, 1]', 'STFT(%x, 4, _, 6, onesided=false)', LOOSE],
]);

describeRows('windows', [
  ['', 'HannWindow(9)'],
  ['', 'BlackmanWindow(int32[]{8}, periodic=false, output_datatype="float64")'],
  ['', `HammingWindow(10, alpha=${25 / 46}, beta=${21 / 46})`],
  ['', 'MelWeightMatrix(8, 16, 8192, float32[]{0}, float32[]{4096})'],
  ['', 'MelWeightMatrix(20, 256, 16000, float32[]{60}, float32[]{7600})'],
]);
