// WebGPU as a host: one page of Chromium times a specimen's module beside onnxruntime-web's WebGPU, and counts their dispatches.
import { launchChromium, REAL_GPU, SOFTWARE_GPU } from '../scripts/chromium.mjs';
import { withSite } from './browser.mjs';
import { flags } from './specimens.mjs';

async function inPage({ specimen, allowsSoftware }) {
  const served = (path) => import(path);
  const { onnxruntimeTimer, race, timerFor } = await served('/timing.mjs');
  const { info } = (await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' })) ?? {};
  if (!info || (info.isFallbackAdapter && !allowsSoftware))
    throw new Error('Chromium finds no GPU: give --software-gpu to time its software adapter');
  const model = await (await served('/model.mjs')).load();
  const ort = await served('/ort/ort.webgpu.min.mjs');
  ort.env.wasm.numThreads = 1;
  const timers = {
    unspool: timerFor(() => model.run(specimen.feeds)),
    'onnxruntime-web': await onnxruntimeTimer(ort, '/model.onnx', specimen, model, { executionProviders: ['webgpu'] }),
  };

  const { dispatchWorkgroups } = GPUComputePassEncoder.prototype;
  const dispatches = [];
  GPUComputePassEncoder.prototype.dispatchWorkgroups = function (...counts) {
    dispatches[dispatches.length - 1]++;
    dispatchWorkgroups.apply(this, counts);
  };
  for (const timer of Object.values(timers)) {
    dispatches.push(0);
    await timer(0);
  }
  GPUComputePassEncoder.prototype.dispatchWorkgroups = dispatchWorkgroups;
  const adapter = [info.vendor, info.architecture, info.description].filter(Boolean).join(' ');
  return { adapter, dispatches, times: await race(timers, 1) };
}

export const timeOnGpu = (specimen) =>
  withSite(specimen, async (url) => {
    const allowsSoftware = flags['software-gpu'];
    const browser = await launchChromium(allowsSoftware ? SOFTWARE_GPU : REAL_GPU);
    try {
      const page = await browser.newPage();
      await page.goto(url);
      const { adapter, dispatches, times } = await page.evaluate(inPage, { specimen, allowsSoftware });
      console.log(`on ${adapter}, in ${dispatches[0]} dispatches to onnxruntime-web's ${dispatches[1]}:`);
      return times;
    } finally {
      await browser.close();
    }
  });
