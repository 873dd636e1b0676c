/** The domain of onnxruntime's own operators. Their meanings are those of its kernels for processors. */
export const domain = 'com.microsoft';
