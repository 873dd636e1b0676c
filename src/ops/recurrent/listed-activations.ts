// A file's lists of activations, which may be short, and have constants only for the functions that take them.
import { fail } from '../../base/errors.ts';
import { type ActivationAttrs, activationAttrs, CELL_ACTIVATIONS, cellActivation } from './activations.ts';
import { CELL_FAMILIES, type CellKind } from './operators.ts';

/** For each length of a short list, which of its entries each function is. Both directions, as MIGraphX reads them. */
const SHORT_LISTS: Readonly<Record<CellKind, readonly string[]>> = {
  RNN: ['00'],
  GRU: ['0000', '0101', '0120'],
  LSTM: ['000000', '011011', '012012', '012333', '012344'],
};

const NAMES = new Map(Object.entries(CELL_ACTIVATIONS).map((entry) => [entry[0].toLowerCase(), entry]));

export function completeActivations(kind: CellKind, directions: number, listed: ActivationAttrs): ActivationAttrs {
  const constants = [[...listed.activation_alpha], [...listed.activation_beta]];
  const { functions } = CELL_FAMILIES[kind];
  const given = (listed.activations.length > 0 ? listed.activations : functions).map((spelling) => {
    const [name, { defaults }] =
      NAMES.get(spelling.toLowerCase()) ?? fail('unsupported', `the activation '${spelling}' is not supported`);
    const [alpha, beta] = constants.map((list, i) => (i < defaults.length ? list.shift() : undefined));
    return cellActivation(name, alpha, beta);
  });
  const picks = SHORT_LISTS[kind][given.length - 1];
  const full = picks ? Array.from(picks, (index) => given[Number(index)]) : given;
  return activationAttrs(full.slice(0, directions * functions.length));
}
