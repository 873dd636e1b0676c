// Only type-checked, by scripts/check-package.mjs: unspool/ort can be required.
import ort = require('unspool/ort');

export const session: Promise<ort.InferenceSession> = ort.InferenceSession.create('model.onnx');
