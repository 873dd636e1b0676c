export default [
  ['Training.', 'Adagrad Adam Gradient Momentum'],
  ['They take maps, which no input here can be.', 'CastMap DictVectorizer'],
  ['Decoding lies outside a model. Cut the graph after it.', 'ImageDecoder'],
  ['They are new or experimental, and no exporter writes them yet.', 'DequantizePacked FlexAttention'],
];
