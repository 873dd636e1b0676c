export default [
  ['They are bases for layers of your own.', 'AbstractRNNCell Layer Wrapper'],
  ['They wrap code that the file does not hold.', 'FlaxLayer JaxLayer TFSMLayer TorchModuleWrapper'],
  ['Its feature columns are not read from a Keras file. Export a SavedModel.', 'DenseFeatures'],
  ['They prepare bounding boxes for training.', 'MaxNumBoundingBoxes Mosaic'],
  [
    "They equalise an image's histogram, and are not read yet. Cut the model after them.",
    'ContrastLimitedAdaptiveHistogramEqualization Equalization',
  ],
];
