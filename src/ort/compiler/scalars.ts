import type { Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { If, Range, Shape } from '../../ops/index.ts';

/** Whether a scalar that is fed with dims `[1]` may give other results. onnxruntime takes it as it comes. */
function rankMatters(scalar: Value): boolean {
  const scalars = new Set([scalar]);
  for (const value of scalars) {
    for (const user of value.users) {
      if (user.op === If) {
        const captures = user.inputs.flatMap((input, i) => (input === value && i > 0 ? i - 1 : []));
        for (const { params } of user.regions) for (const i of captures) scalars.add(params[i]);
      } else if (user.op.elementwise) {
        if (!user.output.tensor.shape?.length) scalars.add(user.output);
      } else if (user.op !== Range && user.op !== Shape) {
        return true;
      }
    }
  }
  return false;
}

/** The scalar inputs that must be fed as scalars. */
export const strictScalars = ({ inputs, graph }: Model): string[] =>
  inputs
    .filter((_, i) => {
      const { type } = graph.params[i];
      return type.kind === 'tensor' && type.shape?.length === 0 && rankMatters(graph.params[i]);
    })
    .map(({ name }) => name);
