// The passes over If, While, Scan and lists. docs/loops.md describes them.
export * from './rules.ts';
