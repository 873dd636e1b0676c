// Which of a framework's own operators are not read, and why. Each framework has a file of groups beside this one.
import { readFileSync } from 'node:fs';

const wordsOf = (text) => text.trim().split(/\s+/);

/** As record/operator_names.py wrote them. */
export const recordedNames = (framework) =>
  wordsOf(readFileSync(new URL(`../../test/fixtures/operator-names/${framework}.txt`, import.meta.url), 'utf8'));

/**
 * Sorts the names that are not `read` into groups. A group is a reason with a list of names or a pattern, and the first
 * that fits takes a name. Throws unless every name has a group, and every group and listed name is still needed.
 */
export function leftOut(all, read, groups) {
  const rest = new Set(all.filter((name) => !read.includes(name)));
  const sorted = groups.map(([reason, members]) => {
    const names = members instanceof RegExp ? [...rest].filter((name) => members.test(name)) : wordsOf(members);
    const stale = names.filter((name) => !rest.delete(name));
    if (stale.length > 0) throw new Error(`listed as left out, but read or unknown: ${stale.join(' ')}`);
    if (names.length === 0) throw new Error(`nothing is left out for this reason: ${reason}`);
    return { reason, names };
  });
  if (rest.size > 0) throw new Error(`neither read nor listed as left out: ${[...rest].join(' ')}`);
  return sorted;
}
