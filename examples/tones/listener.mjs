// Runs on the audio thread. The model is one file with its weights inside, since a worklet cannot fetch.
/* biome-ignore-all lint/correctness/noUndeclaredVariables: a worklet has globals of its own */
import { loadSync } from './out/model.mjs';

const BLOCK = 128;
const HOP = 80;
const NONE = 12;
const CLASSES = 13;
/** A class counts once it has been the likely one for this many frames. */
const STEADY_FRAMES = 3;

class Listener extends AudioWorkletProcessor {
  #stream = loadSync().createStream();
  // With tensors of our own, a push allocates nothing.
  #inputs = { audio: { data: new Float32Array(BLOCK), dims: [1, BLOCK, 1] } };
  #outputs = {
    keys: { data: new Float32Array(Math.ceil(BLOCK / HOP) * CLASSES), dims: [1, Math.ceil(BLOCK / HOP), CLASSES] },
  };
  #held = NONE;
  #candidate = NONE;
  #frames = 0;

  process(inputs) {
    const { data } = this.#inputs.audio;
    if (inputs[0].length > 0) data.set(inputs[0][0]);
    else data.fill(0);
    // A block is no whole number of hops. The stream keeps the rest for the next push.
    const frames = this.#stream.push(this.#inputs, this.#outputs);
    for (let frame = 0; frame < frames; frame++) {
      let likely = NONE;
      for (let key = 0; key < NONE; key++) if (this.#outputs.keys.data[frame * CLASSES + key] > 0.7) likely = key;
      this.#hear(likely);
    }
    return true;
  }

  #hear(key) {
    this.#frames = key === this.#candidate ? this.#frames + 1 : 1;
    this.#candidate = key;
    if (this.#frames < STEADY_FRAMES || key === this.#held) return;
    if (this.#held !== NONE) this.port.postMessage({ key: this.#held, isDown: false });
    if (key !== NONE) this.port.postMessage({ key, isDown: true });
    this.#held = key;
  }
}

registerProcessor('listener', Listener);
