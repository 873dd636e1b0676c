// The passes over If, While, Scan and lists. docs/loops.md describes them.

export { hoistPerStepWork, perStepRules } from './hoist/per-step.ts';
export { assertInsteadOfTrap, resolveBranchRanks } from './legalize/branch-ranks.ts';
export { fitListsToOnnx, legalizeLists } from './legalize/lists.ts';
export { recurrentToScans, scansToWhiles, scanToWhile, unrollLoops } from './legalize/loops.ts';
export { isUnrolled } from './roll-up/cuts.ts';
export { rollUp } from './roll-up/roll-up.ts';
export * from './rules.ts';
