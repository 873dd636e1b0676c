import { decodeText } from '../../base/bytes.ts';
import type { Sample } from '../common/importer.ts';

export const isTflite = ({ head }: Sample): boolean => decodeText(head.subarray(4, 8)) === 'TFL3';
