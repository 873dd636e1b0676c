// Gives npm's `webgpu` an adapter on a machine with no GPU: the SwiftShader that comes with Chromium. Import it first.
import { existsSync } from 'node:fs';

const SWIFTSHADER = '/usr/lib/chromium/vk_swiftshader_icd.json';

if (existsSync(SWIFTSHADER)) process.env.VK_ICD_FILENAMES ??= SWIFTSHADER;
