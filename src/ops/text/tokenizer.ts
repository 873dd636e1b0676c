// onnxruntime's Tokenizer, with which scikit-learn's text pipelines start.
import { fail } from '../../base/errors.ts';
import { attr } from '../../ir/attrs.ts';
import { defineExtension } from '../../ir/extension.ts';
import { countTo } from '../build/coordinates.ts';
import { sliceAxis, unsqueeze } from '../build/shapes.ts';
import { plus, sizeOf } from '../build/sizes.ts';
import { domain } from '../contrib/domain.ts';
import { Equal, Less, Where } from '../elementwise/logic.ts';
import { Pad } from '../tensor/pad.ts';
import { defineSplit } from './define.ts';
import { patternOf } from './regex.ts';

const TOKENS = {
  mincharnum: attr.int(),
  separators: attr.optional(attr.strings()),
  tokenexp: attr.optional(attr.string()),
};

/** What lies between the separators, or else what matches `tokenexp`. A lone empty separator gives the characters. */
export const RegexTokens = defineSplit({
  name: 'RegexTokens',
  attrs: TOKENS,
  callee({ mincharnum, separators = [], tokenexp }) {
    if (mincharnum < 1) fail('invalid-model', 'mincharnum must be positive');
    if (separators.length === 1 && separators[0] === '') return ['splitCharacters', true];
    if (separators.length > 0) return ['splitBetween', separators.map(patternOf), mincharnum];
    return [
      'splitMatches',
      patternOf(tokenexp || fail('invalid-model', 'it needs separators or tokenexp')),
      mincharnum,
    ];
  },
});

const START_OF_TEXT = '\x02';
const END_OF_TEXT = '\x03';

export const Tokenizer = defineExtension({
  domain,
  type: 'Tokenizer',
  inputs: ['x'],
  attrs: { ...TOKENS, mark: attr.int(), pad_value: attr.string() },
  decompose(b, [x], { mark, pad_value, ...attrs }) {
    const [tokens, counts] = b.ops(RegexTokens, [x], attrs);
    const width = sizeOf(b, tokens, -1);
    const lengths = unsqueeze(b, counts, [-1]);
    if (!mark) return b.op(Where, [b.op(Less, [countTo(b, width), lengths]), tokens, pad_value]);
    const places = countTo(b, plus(b, width, 1));
    const after = b.op(Where, [b.op(Equal, [places, lengths]), b.scalar('string', END_OF_TEXT), pad_value]);
    const ended = b.op(Where, [b.op(Less, [places, lengths]), b.op(Pad, [tokens, [0, 1], '', [-1]]), after]);
    const marked = b.op(Pad, [ended, [1, 0], START_OF_TEXT, [-1]]);
    // Where there is no token at all, there is no mark either.
    return sliceAxis(b, marked, -1, 0, b.op(Where, [b.op(Less, [0, width]), plus(b, width, 2), 0]));
  },
});
