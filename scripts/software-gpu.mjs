// Gives Node a WebGPU on a machine with no GPU, for tests: npm's `webgpu` on the SwiftShader that comes with Chromium.
import { existsSync } from 'node:fs';

const SWIFTSHADER = '/usr/lib/chromium/vk_swiftshader_icd.json';
/** SwiftShader takes a second for each shader to compile the clearing of workgroup memory, which none of ours counts on. */
const FLAGS = ['enable-dawn-features=disable_workgroup_init'];

if (existsSync(SWIFTSHADER)) process.env.VK_ICD_FILENAMES ??= SWIFTSHADER;

const { create } = await import('webgpu');
// Libraries take any `navigator` to have a `userAgent`, as that of newer Nodes does.
globalThis.navigator ??= { userAgent: 'Node.js' };
globalThis.navigator.gpu ??= create(FLAGS);
