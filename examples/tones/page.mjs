// Makes the sound and shows what is heard. The model runs in listener.mjs.
const KEYS = '123456789*0#';
const ROWS = [697, 770, 852, 941];
const COLUMNS = [1209, 1336, 1477];
const TONE_SECONDS = 0.12;

const [heard, keypad, noise, microphone] = ['output', '#keypad', '#noise', '#microphone'].map((selector) =>
  document.querySelector(selector),
);

// The model was trained at this rate. The browser resamples.
const context = new AudioContext({ sampleRate: 8000 });
await context.audioWorklet.addModule('listener.mjs');
const listener = new AudioWorkletNode(context, 'listener', { channelCount: 1, channelCountMode: 'explicit' });
listener.connect(context.destination);

const speaker = new GainNode(context, { gain: 0.1 });
speaker.connect(listener);
speaker.connect(context.destination);

let silentFrom = 0;

/** Quick presses wait their turn, with a pause between them. */
function play(key) {
  context.resume();
  const start = Math.max(context.currentTime + 0.02, silentFrom + TONE_SECONDS / 2);
  silentFrom = start + TONE_SECONDS;
  for (const frequency of [ROWS[Math.floor(key / 3)], COLUMNS[key % 3]]) {
    const tone = new OscillatorNode(context, { frequency });
    tone.connect(speaker);
    tone.start(start);
    tone.stop(silentFrom);
  }
}

for (const [key, textContent] of [...KEYS].entries())
  keypad.append(Object.assign(document.createElement('button'), { textContent, onclick: () => play(key) }));

const buffer = new AudioBuffer({ length: 5 * context.sampleRate, sampleRate: context.sampleRate });
buffer.copyToChannel(
  Float32Array.from({ length: buffer.length }, () => 20 * Math.random() - 10),
  0,
);
const hiss = new AudioBufferSourceNode(context, { buffer, loop: true });
const hissLevel = new GainNode(context, { gain: noise.valueAsNumber });
hiss.connect(hissLevel).connect(speaker);
hiss.start();
noise.oninput = () => {
  context.resume();
  hissLevel.gain.value = noise.valueAsNumber;
};

let room;
microphone.onchange = async () => {
  context.resume();
  for (const track of room?.getTracks() ?? []) track.stop();
  if (!microphone.checked) return;
  const audio = { echoCancellation: false, noiseSuppression: false };
  room = await navigator.mediaDevices.getUserMedia({ audio }).catch(() => undefined);
  microphone.checked = Boolean(room);
  if (room) context.createMediaStreamSource(room).connect(listener);
};

listener.port.onmessage = ({ data: { key, isDown } }) => {
  keypad.children[key].classList.toggle('heard', isDown);
  if (isDown) heard.value += KEYS[key];
};
