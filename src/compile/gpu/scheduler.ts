// Schedules fused kernels for a GPU. They wait in the program as empty kernels until it is whole, and are then gathered
// into as few dispatches as can be. What lies between the dispatches is for the host: sizes, guards and control flow.

import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import {
  type Block,
  blocksOf,
  type Code,
  expressionsOf,
  type Kernel,
  type Repeat,
  type Statement,
} from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { loadsOf, nodesOf } from '../../loop-ir/transform.ts';
import type { FusedKernel, KernelScheduler } from '../fuse/kernel.ts';
import type { Memory } from '../memory/buffers.ts';
import { isInHeader } from '../memory/header.ts';
import { Dispatch, type Member } from './dispatch.ts';
import { formOf } from './factors.ts';
import { jobOf } from './job.ts';
import { spreadRoutine } from './routine.ts';
import { chainOf, emitRow } from './rows.ts';
import { GROUP_SIZE, Workgroup } from './workgroup.ts';

/** How many dispatches a kernel may move ahead of. Each keeps its result in memory for longer. */
const LOOK_BACK = 3;
/** A loop on the device whose steps are not small has the largest workgroup that every device allows. */
const LOOP_GROUP_SIZE = 256;
/** The terms of one kernel in a step of such a loop: those of an LSTM with 256 units. */
const MAX_STEP_WORK = 2 ** 18;
const SMALL_STEP_WORK = 2 ** 14;
/** With one binding for the weights, one for all that is only read, and one for traps. */
const MAX_WRITTEN_IN_LOOP = 5;

const touchesDevice = (statement: Statement): boolean =>
  expressionsOf(statement).some((value) => loadsOf(value).some(({ buffer }) => !isInHeader(buffer)));

const readsVariables = (statement: Statement): boolean =>
  nodesOf(...expressionsOf(statement)).some(({ kind }) => kind === 'variable');

const isGuard = (statement: Statement): boolean =>
  statement.kind === 'if' && blocksOf(statement).every((block) => block.every(({ kind }) => kind === 'trap'));

export class GpuScheduler implements KernelScheduler {
  readonly formOf = formOf;
  readonly #code: Code;
  readonly #memory: Memory;
  readonly #machine: Machine;
  readonly #members = new Map<Statement, Member>();

  constructor(code: Code, memory: Memory, machine: Machine) {
    this.#code = code;
    this.#memory = memory;
    this.#machine = machine;
  }

  schedule(kernel: FusedKernel, whole?: object): void {
    const job = jobOf(this.#memory, kernel);
    const template = kernel.kind === 'softmax' ? 'attention' : kernel.kind;
    const statement: Kernel = { kind: 'kernel', template, label: this.#code.label, body: [] };
    this.#members.set(statement, { ...job, statement, whole });
    this.#code.append(statement);
  }

  finish(block: Block): Block {
    const done: Statement[] = [];
    const open: Dispatch[] = [];
    const close = (count: number) => done.push(...open.splice(0, count).map((each) => each.kernel(this.#machine)));
    for (const statement of block) {
      const member = this.#members.get(statement);
      if (member) {
        const earliest = open.findLastIndex((dispatch) => !dispatch.isApartFrom(member));
        if (!open.slice(Math.max(earliest, 0)).some((dispatch) => dispatch.tryAdd(member)))
          open.push(new Dispatch(member));
        close(open.length - LOOK_BACK);
        continue;
      }
      const needsNoResults = statement.kind === 'allocate' || (isGuard(statement) && !touchesDevice(statement));
      if (!needsNoResults) close(open.length);
      done.push(...this.#between(statement));
    }
    close(open.length);
    return done;
  }

  /** What is no fused kernel. */
  #between(statement: Statement): Block {
    if (statement.kind === 'kernel') return [spreadRoutine(statement, this.#machine)];
    // So that the host need not wait for the data.
    const isForDevice = statement.kind === 'store' ? !isInHeader(statement.target.buffer) : isGuard(statement);
    if (isForDevice && touchesDevice(statement) && !readsVariables(statement))
      return [{ kind: 'kernel', template: 'routine', label: '', body: [statement] }];
    if (statement.kind === 'if')
      return [{ ...statement, body: this.finish(statement.body), otherwise: this.finish(statement.otherwise) }];
    const onDevice = statement.kind === 'repeat' && this.#loopOnDevice(statement);
    return onDevice || ['body' in statement ? { ...statement, body: this.finish(statement.body) } : statement];
  }

  /** A loop whose steps are one chain takes one dispatch. The host then repeats only its exchanges of pointers. */
  #loopOnDevice(loop: Repeat): Block | undefined {
    const { backing } = this.#memory;
    const members = loop.body.flatMap((statement) => this.#members.get(statement) ?? []);
    const others = loop.body.filter((statement) => !this.#members.has(statement));
    const bound = others.flatMap((statement) => (statement.kind === 'bind' ? [statement.symbol] : []));
    const kernels = members.flatMap(({ fold }) => fold ?? []);
    const memoryOf = (buffer: Buffer) => (backing.get(buffer)?.[0] ?? buffer).address;
    const buffers = members.flatMap(({ reads, writes }) => [...reads, ...writes]);
    const suits =
      kernels.length > 0 &&
      kernels.length === members.length &&
      others.every((statement) => ['bind', 'assign'].includes(statement.kind) && !touchesDevice(statement)) &&
      buffers.every((buffer) => backing.has(buffer) || !bound.includes(buffer.address)) &&
      new Set(members.flatMap(({ writes }) => writes.map(memoryOf))).size <= MAX_WRITTEN_IN_LOOP;
    const chainWithin = (work: number) => suits && chainOf(kernels, ({ buffer }) => memoryOf(buffer), work);
    const small = chainWithin(SMALL_STEP_WORK);
    const chain = small || chainWithin(MAX_STEP_WORK);
    if (!chain || bound.some((symbol) => dim.dependsOn(chain.rows, symbol))) return undefined;

    const workgroup = new Workgroup(this.#machine, small ? GROUP_SIZE : LOOP_GROUP_SIZE);
    const { code } = workgroup;
    const run = (row: Dim) =>
      code.repeat(loop.count, (step) => {
        code.bind(loop.counter, e.size(step));
        for (const statement of loop.body) {
          const kernel = this.#members.get(statement)?.fold;
          if (kernel) emitRow(workgroup, kernel, chain.rows, row);
          else code.append(statement);
        }
      });
    const grid = workgroup.launch({ groups: chain.rows, run });
    return [
      { ...members[0].statement, body: code.statements, grid },
      { ...loop, body: others },
    ];
  }
}
