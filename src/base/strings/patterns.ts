// Matching regular expressions as RE2 does, in time that grows only with the text's length. JavaScript's own may
// backtrack without end, so they test only what leaves no choice.
import { fromText, toText } from './utf8.ts';

/** A `fork` goes on at each of some offsets from itself, in the order of preference. A `save` notes an end of a group. */
export type Instruction =
  | readonly ['test', source: string, flags: string]
  | readonly ['fork', ...offsets: number[]]
  | readonly ['save', slot: number];

/** To reach its end is to match. */
export type Pattern = readonly Instruction[];

export const afterCharacter = (text: string, at: number): number => at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);

/** Finds the places where a match may start. */
function openingOf(pattern: Pattern): RegExp {
  const reached = new Set([0]);
  const sources: string[] = [];
  const flags = new Set<string>();
  for (const place of reached) {
    const instruction = pattern[place] ?? ['test', '', 'u'];
    if (instruction[0] === 'test') {
      sources.push(instruction[1]);
      flags.add(instruction[2]);
    } else if (instruction[0] === 'save') reached.add(place + 1);
    else for (const offset of instruction.slice(1)) reached.add(place + Number(offset));
  }
  return flags.size === 1 ? new RegExp(sources.join('|'), `g${[...flags]}`) : /(?:)/gu;
}

/**
 * For a text, gives the search for the leftmost match from some place on: the preferred one, or else the longest. That
 * gives the start and the end of each group, of which the first is the match. No search may start before the last one.
 */
export function searchFor(pattern: Pattern, isLongest = false) {
  const opening = openingOf(pattern);
  const tests = pattern.map(([kind, source, flags]) => kind === 'test' && new RegExp(source, `y${flags}`));
  const rowBytes = (pattern.length >> 3) + 1;
  return (text: string) => {
    // A bit for each instruction at each place. What has been tried there need not be tried again.
    let tried: Uint8Array | undefined;
    let lastEnd = 0;

    function isNew(place: number, at: number): boolean {
      tried ??= new Uint8Array(rowBytes * (text.length + 1));
      const byte = at * rowBytes + (place >> 3);
      const before = tried[byte];
      tried[byte] |= 1 << (place & 7);
      return tried[byte] !== before;
    }

    function matchAt(start: number): number[] | undefined {
      const pending: [place: number, at: number, ends: number[]][] = [[0, start, [start]]];
      let best: number[] | undefined;
      for (let thread = pending.pop(); thread; thread = pending.pop()) {
        const [place, at, ends] = thread;
        const instruction = pattern[place];
        const test = tests[place];
        const noted = (slot: number) => Object.assign([...ends], { [slot]: at });
        if (!instruction) {
          if (!best || at > best[1]) best = noted(1);
          if (!isLongest) break;
        } else if (test) {
          test.lastIndex = at;
          if (test.test(text)) pending.push([place + 1, test.lastIndex, ends]);
        } else if (instruction[0] === 'save') pending.push([place + 1, at, noted(instruction[1])]);
        else if (isNew(place, at))
          for (let i = instruction.length - 1; i > 0; i--) pending.push([place + Number(instruction[i]), at, ends]);
      }
      return best;
    }

    return (from: number): number[] | undefined => {
      // All that was tried beyond the last match has failed. Within it, some did not.
      tried?.fill(0, from * rowBytes, (lastEnd + 1) * rowBytes);
      opening.lastIndex = from;
      for (let found = opening.exec(text); found; found = opening.exec(text)) {
        // V8 also looks between the halves of a surrogate pair.
        const ends = afterCharacter(text, found.index - 1) === found.index && matchAt(found.index);
        if (ends) {
          lastEnd = ends[1];
          return ends;
        }
        opening.lastIndex = afterCharacter(text, found.index);
      }
      return undefined;
    };
  };
}

export function matchWhole(pattern: Pattern) {
  const searchIn = searchFor([['test', '^', 'u'], ...pattern, ['test', '$', 'u']]);
  return (string: string) => Number(searchIn(toText(string))(0) !== undefined);
}

/** `rewrite` has text, and the numbers of groups. As in RE2, no empty match directly follows another match. */
export function replaceMatches(pattern: Pattern, rewrite: readonly (string | number)[], isGlobal: boolean) {
  const searchIn = searchFor(pattern);
  return (string: string) => {
    const text = toText(string);
    const search = searchIn(text);
    let replaced = '';
    let copied = 0;
    let lastEnd = -1;
    for (let found = search(0); found; ) {
      const ends = found;
      const [start, end] = ends;
      const groupOf = (i: number) => text.slice(ends[2 * i] ?? 0, ends[2 * i + 1] ?? 0);
      if (end !== lastEnd) {
        replaced += text.slice(copied, start);
        for (const piece of rewrite) replaced += typeof piece === 'number' ? groupOf(piece) : piece;
        copied = end;
        lastEnd = end;
      }
      found = isGlobal ? search(end > start ? end : afterCharacter(text, end)) : undefined;
    }
    return lastEnd < 0 ? string : fromText(replaced + text.slice(copied));
  };
}
