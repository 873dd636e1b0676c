// One visit of a program that uses transformers.js. It runs in Node and in a page.

const SENTENCES = [
  'The quick brown fox jumps over the lazy dog, and then it goes home to its family in the old forest.',
  'A compiler turns a program into code that a machine can run.',
  'How much does a ticket to the city cost on a Sunday?',
  'Seven rivers flow into the lake, and only one flows out of it.',
];
const QUESTION = [{ role: 'user', content: 'Explain in a few sentences why the sky is blue.' }];

/** `run` gives numbers or a text. */
export const TASKS = {
  embed: {
    kind: 'feature-extraction',
    model: 'Xenova/all-MiniLM-L6-v2',
    run: async (pipe) => [...(await pipe(SENTENCES, { pooling: 'mean', normalize: true })).data],
  },
  listen: {
    kind: 'automatic-speech-recognition',
    model: 'Xenova/whisper-tiny',
    run: async (pipe, sound) => (await pipe(sound, { language: 'en', max_new_tokens: 32 })).text,
  },
  write: {
    kind: 'text-generation',
    model: 'HuggingFaceTB/SmolLM2-135M-Instruct',
    run: async (pipe) => (await pipe(QUESTION, { max_new_tokens: 24 }))[0].generated_text.at(-1).content,
  },
};

/** Times are in milliseconds. `start` is from before the package was imported. */
export async function visit({ pipeline }, { task, options, seconds, sound }, start) {
  const { kind, model, run } = TASKS[task];
  const samples = Float32Array.from(sound);
  const imported = performance.now();
  const pipe = await pipeline(kind, model, options);
  const loaded = performance.now();
  const result = await run(pipe, samples);
  const first = performance.now();
  const times = [];
  while (performance.now() - first < 1000 * seconds) {
    const before = performance.now();
    await run(pipe, samples);
    times.push(performance.now() - before);
  }
  // This waits for what is still being stored for the next visit.
  await pipe.dispose();
  return { result, start, imported, loaded, first, steady: Math.min(...times) };
}
