export default [
  ['They stand for others, and are no operators themselves.', 'CUSTOM DELEGATE PLACEHOLDER_FOR_GREATER_OP_CODES'],
  ['No converter writes them, and the interpreter has no kernel for them.', 'CALL CONCAT_EMBEDDINGS'],
  [
    'From the first text models for Android. No converter writes them.',
    'EMBEDDING_LOOKUP_SPARSE HASHTABLE_LOOKUP LSH_PROJECTION SKIP_GRAM',
  ],
  [
    'The interpreter runs them, but the converter writes them only where it is told to keep StableHLO, or for random bits.',
    'STABLEHLO_AND STABLEHLO_CASE STABLEHLO_RNG_BIT_GENERATOR STABLEHLO_SHIFT_LEFT',
  ],
  ['The interpreter has no kernel for the rest of StableHLO.', /^STABLEHLO_/],
];
