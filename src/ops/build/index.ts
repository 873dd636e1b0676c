// Helpers that build graphs, for importers, passes and exporters. Operators import the files themselves.
export * from './arithmetic.ts';
export * from './axes.ts';
export * from './checks.ts';
export * from './coordinates.ts';
export * from './extents.ts';
export * from './formulas.ts';
export * from './lengths.ts';
export * from './overlap-add.ts';
export * from './shapes.ts';
export * from './sizes.ts';
export * from './types.ts';
