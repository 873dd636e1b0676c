export default [
  ['They are bases of the others.', 'ElementwiseBinaryOperation ElementwiseUnaryOperation Function SegmentReduction'],
  [
    'They take a function, whose code the file does not hold.',
    'AssociativeScan Cond ForiLoop JVP Map Scan Switch VectorizedMap WhileLoop',
  ],
  ['Losses and metrics.', /Crossentropy$|^(CTCLoss|InTopK|PSNR|SSIM)$/],
  [
    'They work on complex numbers, which a Keras model seldom holds.',
    /^(Angle|Conj|Conjugate|Imag|Isreal|Polar|Real|ViewAs\w+)$/,
  ],
  [
    'Factorisations of matrices, and what needs them.',
    /^(Cholesky|Eig|Solve)|^(Logdet|Lstsq|LuFactor|MatrixPower|MatrixRank|Pinv|Qr|SVD|Slogdet)$/,
  ],
  [
    'Statistics, which analyse data more often than they make up a model.',
    /^Nan|^(Corrcoef|Cov|Histogram|Percentile|Quantile)$/,
  ],
  [
    'They make a tensor from numbers, which a saved model holds as a constant.',
    'Arange Array EmptyLike Full Geomspace Linspace Logspace',
  ],
  ['The rest are not read yet. Export a SavedModel, in which they are operators of TensorFlow.', /./],
];
