// What unspool infers of each value must be true of what the interpreter then computes.
import * as dim from '../../src/dim/index.ts';
import { formatType } from '../../src/ir/types.ts';

/** An `observe` for one run of the interpreter. */
export function inferenceChecker() {
  const sizes = new Map();
  const allows = (extent, actual) => {
    const known = extent === undefined ? extent : dim.substitute(extent, (symbol) => sizes.get(symbol) ?? symbol);
    return typeof known !== 'number' || known === Number(actual);
  };
  return ({ type, producer, region }, datum) => {
    if (type.kind !== 'tensor' || datum.kind !== 'tensor') return;
    const { dtype, shape = datum.dims, contents = [] } = type;
    const isInput = !producer && !region.owner;
    if (isInput) for (const [axis, extent] of shape.entries()) sizes.set(extent, datum.dims[axis]);
    const isTrue =
      dtype === datum.dtype &&
      shape.length === datum.rank &&
      shape.every((extent, axis) => allows(extent, datum.dims[axis])) &&
      contents.every((entry, i) => allows(entry, datum.data[i]));
    if (!isTrue) throw new Error(`${producer?.op.name} is inferred as ${formatType(type)}, and gives [${datum.dims}]`);
  };
}
