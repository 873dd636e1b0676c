import { describeCompiled } from '../compile/support.ts';

describeCompiled('long copies and clearings', [
  [
    '%x: float32[N, 600], %y: float32[T, 600]',
    'Concat(%x, %y, %x, axis=0)',
    {
      sizes: [
        { N: 3, T: 0 },
        { N: 1, T: 2 },
        { N: 0, T: 0 },
      ],
    },
  ],
  ['%x: int64[N, 301]', 'Pad(%x, [1, 0, 2, 700])'],
  ['%x: float32[N, 700]', 'Pad(%x, [0, 0, 1, 600], float32[]{-0})', { atol: 0 }],
]);
