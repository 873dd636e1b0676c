// A routine is plain loops. Those around all of it that are parallel become threads, and the rest is each thread's to do.
import * as dim from '../../dim/index.ts';
import type { Block, Kernel, Repeat } from '../../loop-ir/code.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { GROUP_SIZE, Workgroup } from './workgroup.ts';

function parallelLoops([first, ...others]: Block): Repeat[] {
  return first?.kind === 'repeat' && first.parallel && others.length === 0 ? [first, ...parallelLoops(first.body)] : [];
}

export function spreadRoutine(routine: Kernel, machine: Machine): Kernel {
  const loops = parallelLoops(routine.body);
  if (loops.length === 0) return routine;
  const workgroup = new Workgroup(machine, GROUP_SIZE);
  const { code } = workgroup;
  const shape = loops.map(({ count }) => dim.max(count, 0));
  const count = dim.product(shape);
  function run(group: dim.Dim): void {
    const position = dim.add(dim.mul(group, GROUP_SIZE), workgroup.thread);
    workgroup.ifBelow(position, count, () => {
      for (const [axis, i] of workgroup.indexOf(position, shape).entries()) code.bind(loops[axis].counter, e.size(i));
      for (const statement of loops[loops.length - 1].body) code.append(statement);
    });
  }
  const grid = workgroup.launch({ groups: dim.ceilDiv(count, GROUP_SIZE), run });
  return { ...routine, body: code.statements, grid };
}
