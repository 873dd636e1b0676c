export default [
  [
    'Losses and metrics. The outputs that inference needs come before them.',
    `SquaredError CrossEntropyWithSoftmax ClassificationError Logistic LambdaRank NDCG EditDistanceError LabelsToGraph
    ForwardBackward CosDistanceWithNegativeSamples LatticeSequenceWithSoftmax`,
  ],
  ['Sampling and updates, for training.', 'RandomSample RandomSampleInclusionFrequency RandomDistribution Assign'],
  ['It stands for native code that is not in the file.', 'CustomProxyOp'],
];
