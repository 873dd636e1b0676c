#!/usr/bin/env node
// Checks that two published voice-activity packages, unchanged, find the same speech on unspool/ort as on
// onnxruntime. It installs them in a temporary folder, and needs a build, espeak-ng and Chromium.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'vite';
import { launchChromium, serveFolder } from './chromium.mjs';
import { RATE, spoken } from './speech.mjs';

const PACKAGES = { '@ricky0123/vad-node': '0.0.3', '@ricky0123/vad-web': '0.0.31' };
const SENTENCES = ['The ferry leaves at seven.', 'Bring a warm coat and some tea.', 'Is anybody listening?'];
const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** The sentences, with two seconds of faint noise around each. */
function speech() {
  const pause = () => Array.from({ length: 2 * RATE }, (_, i) => 1e-3 * Math.sin(i * i));
  return Float32Array.from([...SENTENCES.flatMap((sentence) => [...pause(), ...spoken(sentence)]), ...pause()]);
}

function install(folder, manifest, files = {}) {
  mkdirSync(join(folder, 'ort'), { recursive: true });
  for (const [name, text] of Object.entries({ 'package.json': JSON.stringify(manifest), ...files }))
    writeFileSync(join(folder, name), text);
  execFileSync('npm', ['install', '--ignore-scripts', '--silent'], { cwd: folder, stdio: 'inherit' });
}

const IN_NODE = `
  const audio = new Float32Array(new Uint8Array(require('node:fs').readFileSync('../speech.f32')).buffer);
  require('@ricky0123/vad-node').NonRealTimeVAD.new().then(async (vad) => {
    const segments = [];
    for await (const { start, end } of vad.run(audio, ${RATE})) segments.push(start + '-' + end + ' ms');
    const isNative = Object.keys(require.cache).some((path) => path.endsWith('.node'));
    console.log(JSON.stringify({ segments, isNative }));
  });`;

function inNode(folder, isOurs) {
  const printed = execFileSync(process.execPath, ['-e', IN_NODE], { cwd: folder, encoding: 'utf8' });
  const { segments, isNative } = JSON.parse(printed.trim().split('\n').at(-1));
  assert.equal(isNative, !isOurs, 'the wrong runtime was loaded');
  return { 'vad-node': segments };
}

/** MicVAD is handed its frames directly, since a microphone would not cut them alike twice. */
const IN_PAGE = `
  import { MicVAD, NonRealTimeVAD } from '@ricky0123/vad-web';
  globalThis.findSpeech = async () => {
    const audio = new Float32Array(await (await fetch('/speech.f32')).arrayBuffer());
    const [baseAssetPath, onnxWASMBasePath] = ['@ricky0123/vad-web', 'onnxruntime-web'].map((name) => '/theirs/node_modules/' + name + '/dist/');
    const ortConfig = (ort) => Object.assign(ort.env.wasm, { wasmPaths: onnxWASMBasePath });
    const vad = await NonRealTimeVAD.new({ modelURL: baseAssetPath + 'silero_vad_legacy.onnx', ortConfig });
    const found = { 'vad-web': [] };
    for await (const { start, end } of vad.run(audio, ${RATE})) found['vad-web'].push(start + '-' + end + ' ms');
    for (const [model, frame] of [['legacy', 1536], ['v5', 512], ['v6', 512]]) {
      const segments = (found['vad-web MicVAD ' + model] = []);
      let at = 0;
      const onSpeechEnd = ({ length }) => segments.push((at + frame - length) / 16 + '-' + (at + frame) / 16 + ' ms');
      const mic = await MicVAD.new({ model, baseAssetPath, onnxWASMBasePath, onSpeechEnd, startOnLoad: false });
      mic.frameProcessor.resume();
      for (; at + frame <= audio.length; at += frame) await mic.processFrame(audio.slice(at, at + frame));
    }
    return found;
  };`;

async function inPage(browser, url, folder, isOurs) {
  writeFileSync(join(folder, 'index.html'), '<script type="module" src="./main.js"></script>');
  writeFileSync(join(folder, 'main.js'), IN_PAGE);
  const alias = isOurs ? { 'onnxruntime-web': 'unspool/ort' } : {};
  await build({ root: folder, base: './', configFile: false, logLevel: 'error', resolve: { alias } });
  const page = await browser.newPage();
  let fetchedRuntime = false;
  page.on('request', (request) => {
    fetchedRuntime ||= request.url().endsWith('.wasm');
  });
  await page.goto(`${url}dist/index.html`);
  const found = await page.evaluate('findSpeech()');
  assert.equal(fetchedRuntime, !isOurs, 'the wrong runtime was loaded');
  return found;
}

const scratch = mkdtempSync(join(tmpdir(), 'unspool-vad-'));
const [server, browser] = [await serveFolder(scratch), await launchChromium()];
try {
  writeFileSync(join(scratch, 'speech.f32'), speech());
  // As it is published, but with no script to run again.
  const { scripts: _, ...manifest } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  cpSync(join(ROOT, 'dist'), join(scratch, 'unspool', 'dist'), { recursive: true });
  writeFileSync(join(scratch, 'unspool', 'package.json'), JSON.stringify({ ...manifest, devDependencies: {} }));

  install(join(scratch, 'theirs'), { dependencies: PACKAGES });
  // The recipe in docs/ort.md.
  install(
    join(scratch, 'ours'),
    {
      dependencies: { ...PACKAGES, unspool: 'file:../unspool', 'onnxruntime-node': 'file:ort' },
      overrides: { 'onnxruntime-node': '$onnxruntime-node' },
    },
    { 'ort/package.json': '{}', 'ort/index.js': "module.exports = require('unspool/ort');" },
  );
  const found = {};
  for (const side of ['theirs', 'ours']) {
    const [folder, isOurs] = [join(scratch, side), side === 'ours'];
    found[side] = { ...inNode(folder, isOurs), ...(await inPage(browser, `${server.url}${side}/`, folder, isOurs)) };
  }
  console.log(found.ours);
  assert.deepEqual(found.ours, found.theirs);
  for (const [name, segments] of Object.entries(found.theirs)) assert(segments.length > 0, `${name} heard no speech`);
  console.log('The segments are the same on both runtimes.');
} finally {
  await browser.close();
  server.close();
  rmSync(scratch, { recursive: true });
}
