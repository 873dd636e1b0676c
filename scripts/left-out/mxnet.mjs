export default [
  [
    'Optimisers, losses and the making of targets, for training.',
    /_update|^multi_|^_scatter_|_box_encode|^(CTCLoss|softmax_cross_entropy|all_finite|reset_arrays|_NoGradient|_grad_add|_identity_with_attr_like_rhs|_square_sum|_sparse_retain|_contrib_(MultiBoxTarget|bipartite_matching|hawkesll))$|^_image_(random|adjust)/,
  ],
  [
    'Code that is not in the file, and the workings of the engine.',
    /^_CachedOp|^_cv|^(Custom|_CustomFunction|_NDArray|_Native|_CrossDeviceCopy|_copyto|_imdecode|_set_value|_npi_share_memory|_npx_constraint_check)$/,
  ],
  [
    'Graphs that were quantised or fused for oneDNN. Convert the symbol that they were made from.',
    /quantize|^_sg_mkldnn|^_contrib_(calibrate_entropy|BatchNormWithReLU)$/,
  ],
  [
    'Random numbers of other distributions than the uniform, the normal and the multinomial, and those of `mx.np`.',
    /^_random_|^_sample_|^_shuffle$|^_npi_(bernoulli|choice|exponential|gamma|gumbel|logistic|multinomial|normal|pareto|powerd|rayleigh|uniform|weibull)(_n)?$/,
  ],
  ['Graphs as sparse matrices, for DGL.', /^_contrib_(dgl_|edge_id|getnnz)/],
  [
    'They have kernels only for a GPU, so nothing can be held to them here.',
    '_contrib_count_sketch _contrib_fft _contrib_ifft',
  ],
  ['The rest of linear algebra.', /^_linalg_|^khatri_rao$|^_npi_(cholesky|eig|pinv|solve|svd|tensorinv|tensorsolve)/],
  ["The rest of `mx.np`, which was experimental in MXNet's last release.", /^_np/],
  ['Transforms of images that a data loader applies.', /^_image_/],
  [
    'Seldom used, and simple to give as [your own](formats.md#operators-of-your-own).',
    `_contrib_DeformablePSROIPooling _contrib_RROIAlign _contrib_allclose _contrib_index_array _contrib_quadratic _histogram
    _onehot_encode _ravel_multi_index _unravel_index col2im diag fill_element_0index gamma im2col`,
  ],
];
