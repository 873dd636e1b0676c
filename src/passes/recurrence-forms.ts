// The forms that a recurrence can be written in, from the highest to the lowest.
import type { Pass } from '../rewrite/rewriter.ts';
import { hoistPerStepWork, recurrentToScans, regionRules, scansToWhiles, unrollLoops } from './loops/index.ts';
import { tidy, tidyWith } from './simplify/index.ts';

interface FormDefinition {
  /** The ONNX operators that it rules out. */
  readonly lacks: readonly string[];
  passes(optimize: boolean): Pass[];
}

const OPERATORS = ['RNN', 'GRU', 'LSTM'];

export const RECURRENCE_FORMS = {
  fused: { lacks: [], passes: () => [] },
  scan: { lacks: OPERATORS, passes: (optimize) => [recurrentToScans, ...(optimize ? [tidy] : [])] },
  loop: {
    lacks: [...OPERATORS, 'Scan'],
    passes: (optimize) =>
      optimize ? [recurrentToScans, tidy, scansToWhiles, tidyWith(regionRules)] : [recurrentToScans, scansToWhiles],
  },
  // Only simplifying finds the number of steps of a While, so here it is not optional.
  unroll: {
    lacks: [...OPERATORS, 'Scan', 'Loop'],
    passes: () => [recurrentToScans, tidy, hoistPerStepWork, unrollLoops, tidy],
  },
} satisfies Record<string, FormDefinition>;

export type RecurrenceForm = keyof typeof RECURRENCE_FORMS;
