// The passes over If, While, Scan and lists. docs/loops.md describes them.

export { hoistPerStepWork, perStepRules } from './hoist/per-step.ts';
export { assertInsteadOfTrap, resolveBranchRanks } from './lower/branch-ranks.ts';
export { fitListsToOnnx, lowerLists } from './lower/lists.ts';
export { recurrentToScans, scansToWhiles, scanToWhile, unrollLoops } from './lower/loops.ts';
export { rollUp } from './roll-up/roll-up.ts';
export * from './rules.ts';
