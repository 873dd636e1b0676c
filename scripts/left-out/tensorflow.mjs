export default [
  [
    'Input pipelines. What a queue or an iterator gives becomes an input.',
    /Dataset|Iterator|Queue|Reader|^Barrier|^(Ordered)?Map(?!Defun)|[sS]tage|StatsAggregator|MemoryCache|SeedGenerator|ThreadPoolHandle|^(RecordInput|WindowOp|DummyIterationCounter|GetElementAtIndex|GetOptions|(Un)?[cC]ompressElement|ComputeBatchSize|CheckPinned|Batch|Unbatch)$/,
  ],
  [
    'TPUs, XLA and training on several devices.',
    /TPU|^Xla|XlaConcatND|XlaSplitND|^Collective|^Nccl|feed|Prelinearize|SparseCore|CooTensor|Minibatch|^(AllToAll|CrossReplicaSum|GlobalIterId|Send|Recv|RemoteCall|DeviceIndex|SyncDevice|WorkerHeartbeat|Copy|CopyHost|Segment\w+V2|ApproxTopK)$/,
  ],
  [
    'Gradients, optimisers and the rest of training.',
    /Grad|Backprop|Apply|Accumulator|CandidateSampler|^Sdca|^CTCLoss|^Stack|^Optional|TemporaryVariable|Initialization$|^(ConcatOffset|FakeParam|ComputeAccidentalHits|GenerateVocabRemapping|LoadAndRemapMatrix|TensorListElementShape|(Resource)?CountUpTo|EditDistance|RandomCrop|StatelessSampleDistortedBoundingBox|CudnnRNNParams\w+)$/,
  ],
  [
    'Saving, logging, debugging and the control of a session. No output depends on them.',
    /Summary|^Debug|^Save|^Restore|^Sharded|Session(Handle|Tensor)|Mutex|^(Abort|ControlTrigger|NoOp|PrintV2|MergeV2Checkpoints|DistributedSave|ImportEvent|DestroyResourceOp|DisableCopyOnRead|FileSystemSetConfiguration|Fact|DrawBoundingBoxes(V2)?)$/,
  ],
  [
    'Files, encodings, the clock and Python, which lie outside a model. Cut the graph where their work ends.',
    /^(De|En)code|^Parse|^(Des|S)erialize|PyFunc|^(ReadFile|WriteFile|MatchingFiles|ExtractJpegShape|ImmutableConst|Timestamp)$/,
  ],
  [
    'Printing, other encodings than UTF-8, the scripts of Unicode, and the rarer hashes and crosses.',
    'Fingerprint RaggedCross SparseCrossHashed SparseCrossV2 StringFormat UnicodeScript UnicodeTranscode',
  ],
  [
    'Tables that a model changes or lists, that hold tensors, or that have no name.',
    /Table|^TensorMap|^EmptyTensorMap$/,
  ],
  ["Boosted trees, which TensorFlow has given up. Export them as ONNX's trees.", /BoostedTrees/],
  [
    "Graphs that compute in eight bits, by TensorFlow 1's tools or for XLA. Convert the float graph, or a TFLite file.",
    /^Quantized|^Requantiz|^Uniform\w*[qQ]uantize|^(QuantizeV2|QuantizeDownAndShrinkRange)$/,
  ],
  [
    'TensorFlow 1.0 had already replaced them, or only its own transformations write them.',
    /^Batch(Cholesky|I?FFT|Matrix|SelfAdjoint|Svd)|^TensorArray|^(AdjustContrast|QuantizeAndDequantize|SelfAdjointEig|MatrixExponential|RefSelect|For|MapDefun|ParallelConcat|ToBool|TensorListConcatLists|TensorListPushBackBatch|CompositeTensorVariant\w+)$/,
  ],
  [
    "Random numbers that follow a generator's state or are drawn by rejection, and so could not be TensorFlow's own.",
    /^Stateful|^Stateless|^Random|^Rng|^Fractional|^(ParameterizedTruncatedNormal|NonDeterministicInts|SobolSample)$/,
  ],
  [
    'Factorisations that iterate, or whose signs and order only LAPACK settles.',
    'Eig Lu MatrixLogarithm MatrixSolveLs MatrixSquareRoot Qr SelfAdjointEigV2 Svd',
  ],
  [
    'Special functions and banded systems, which networks seldom use.',
    /^Bessel|^Fresnel|^I?R?FFTND$|^(Betainc|Dawsn|Expint|Igammac?|Ndtri|NextAfter|Polygamma|PopulationCount|Spence|Zeta|BandedTriangularSolve|Tridiagonal\w+|IsotonicRegression)$/,
  ],
  [
    'Arithmetic between sparse tensors, and sparse matrices in compressed rows.',
    /Sparse|^(SetSize|RaggedFillEmptyRows)$/,
  ],
  [
    'Searches and other steps after a network. End the graph before them.',
    'CTCBeamSearchDecoder GenerateBoundingBoxProposals NearestNeighbors',
  ],
  [
    'Seldom used, and simple to give as [your own](formats.md#operators-of-your-own).',
    /^ExtractGlimpse|^(Resource)?Scatter(Div|Mul)$/,
  ],
];
