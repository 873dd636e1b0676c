import { isLargeForm, isVersion1 } from '../../codec/cntk/signature.ts';
import type { Sample } from '../common/importer.ts';

/** The keys of a saved model, in any order, and those of a trainer's state, which gets an error of its own. */
const KEYS = 'version|type|uid|name|root|inputs|primitive_functions|state|learners|external_state';

/** There is no magic number: only a dictionary's version, and then its first entry, with a length before the key. */
const START = new RegExp(`^\b[\x01\x02]\x12[\x80-\xff]{0,4}[\0-\x7f]\n[\x03-\x13](${KEYS})\x12`);

export const isCntk = ({ head }: Sample): boolean =>
  isVersion1(head) || isLargeForm(head) || START.test(String.fromCharCode(...head.subarray(0, 32)));
