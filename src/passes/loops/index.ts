// The passes over If, While, Scan and lists. docs/loops.md describes them.
export { assertInsteadOfTrap, resolveBranchRanks } from './branch-ranks.ts';
export { fitListsToOnnx, lowerLists } from './lower-lists.ts';
export { recurrentToScans, scansToWhiles, scanToWhile, unrollLoops } from './lower-loops.ts';
export { hoistPerStepWork, perStepRules } from './per-step.ts';
export { rollUp } from './roll-up.ts';
export * from './rules.ts';
