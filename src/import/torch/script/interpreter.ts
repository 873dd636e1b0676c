// Runs TorchScript. Calls are inlined, and whatever is known ahead of time is computed, so only work on tensors remains.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import {
  type Block,
  type CallExpression,
  dottedName,
  type Expression,
  type FunctionDefinition,
  type Statement,
} from '../../../codec/torch/python.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Blocked } from '../../common/values.ts';
import { callOperator, dispatch, edgesOf, type OperatorCall, qualified } from '../aten/dispatch.ts';
import { branch, loop, type Machine } from '../machine/control.ts';
import { type Cell, usable } from '../machine/heap.ts';
import { TorchTensor } from '../machine/tensor.ts';
import {
  describe,
  Global,
  Instance,
  type IValue,
  isScalar,
  itemsOf,
  List,
  Namespace,
  Sequence,
  Tuple,
  UNINITIALIZED,
} from '../machine/values.ts';
import { applyOperator } from '../python-operators.ts';
import { CONVERSIONS, isInstance, toList, upgraded } from './builtins.ts';
import type { Library } from './library.ts';

export interface Script {
  readonly library: Library;
  /** What the code calls `CONSTANTS.c0` and so on. */
  readonly constants: readonly IValue[];
  /** That of the archive's format. */
  readonly version: number;
}

/** Where code runs: among the variables of a call, and in a region of the graph. */
interface Frame {
  readonly variables: Namespace;
  readonly b: Builder;
}

/** No variable can have this name. */
const RESULT = 'return';

/** A blocked value is passed around like any other, so that the code behind it is still seen. */
const contentOf = <T>(cell: Cell<T>): T | Blocked =>
  cell.content instanceof Blocked ? cell.content : usable(cell.content);

function assignedIn(statement: Statement): string[] {
  const names = (target: Expression): string[] =>
    target.kind === 'name' ? [target.name] : target.kind === 'tuple' ? target.items.flatMap(names) : [];
  if (statement.kind === 'assign') return names(statement.target);
  if (statement.kind === 'return') return [RESULT];
  return 'body' in statement
    ? [...statement.body, ...(statement.kind === 'if' ? statement.otherwise : [])].flatMap(assignedIn)
    : [];
}

export class Interpreter {
  readonly #machine: Machine;
  readonly #script: Script;

  constructor(machine: Machine, script: Script) {
    this.#machine = machine;
    this.#script = script;
  }

  /** `path` is that of the module on whose behalf it runs. */
  call(
    b: Builder,
    definition: FunctionDefinition,
    args: readonly IValue[],
    path: string,
    keywords = new Map<string, IValue>(),
  ): IValue {
    const frame = { b, variables: new Namespace(this.#machine.heap, path) };
    for (const [i, { name, fallback }] of definition.parameters.entries()) {
      const given = i < args.length ? args[i] : keywords.get(name);
      if (given === undefined && !fallback) fail('invalid-model', `a call of '${definition.name}' lacks its '${name}'`);
      frame.variables.assign(
        name,
        given === undefined && fallback ? this.#evaluate(frame, fallback) : (given as IValue),
      );
    }
    this.#run(frame, definition.body);
    return contentOf(frame.variables.cell(RESULT)) ?? null;
  }

  callMethod(b: Builder, self: IValue, name: string, args: readonly IValue[], keywords?: Map<string, IValue>): IValue {
    if (self instanceof Blocked) return self;
    if (self instanceof TorchTensor && name === 'tolist') return toList(this.#machine, b, self);
    const method = self instanceof Instance && this.#script.library.method(self.className, name);
    if (!method) return fail('unsupported', `the method '${name}' of ${describe(self)} is not supported`);
    return this.call(b, method, [self, ...args], self.path, keywords);
  }

  /** An expression that uses no variable, such as a parameter's default. */
  constant(b: Builder, expression: Expression): IValue {
    return this.#evaluate({ b, variables: new Namespace(this.#machine.heap, '') }, expression);
  }

  #run(frame: Frame, block: Block): void {
    const { session } = this.#machine;
    const { variables, b } = frame;
    for (const statement of block) {
      const execute = () => this.#execute(frame, statement) ?? true;
      if (session.node({ name: variables.path || 'forward', op: statement.kind }, b, execute)) continue;
      for (const name of assignedIn(statement)) variables.assign(name, session.blocked);
    }
  }

  #execute(frame: Frame, statement: Statement): void {
    const machine = this.#machine;
    const { b, variables } = frame;
    const block = (body: Block) => (inner: Builder) => this.#run({ variables, b: inner }, body);
    switch (statement.kind) {
      case 'assign': {
        const { target, value } = statement;
        const unpacked = target.kind === 'tuple' ? target.items.length : undefined;
        return this.#assign(
          frame,
          target,
          value.kind === 'call' ? this.#call(frame, value, unpacked) : this.#evaluate(frame, value),
        );
      }
      case 'evaluate':
        return void this.#evaluate(frame, statement.value);
      case 'return':
        return variables.assign(RESULT, this.#evaluate(frame, statement.value));
      case 'if':
        return branch(
          machine,
          b,
          this.#evaluate(frame, statement.test),
          block(statement.body),
          block(statement.otherwise),
        );
      case 'while':
        return loop(machine, b, {
          test: (inner) => this.#evaluate({ variables, b: inner }, statement.test),
          step: block(statement.body),
        });
      case 'for': {
        const { target, value, body } = statement;
        const count =
          value.kind === 'call' && dottedName(value.callee) === 'range' && value.args.length === 1
            ? value.args[0]
            : undefined;
        const limit = this.#evaluate(
          frame,
          count ?? fail('unsupported', 'a loop that is not over a range is not supported'),
        );
        const step = (inner: Builder, iteration: IValue) => {
          if (target) this.#assign(frame, target, iteration);
          block(body)(inner);
        };
        return loop(machine, b, isScalar(limit) ? { limit, test: () => true, step } : { test: () => limit, step });
      }
      case 'with': {
        const manager = this.#evaluate(frame, statement.value);
        const entered = this.callMethod(b, manager, '__enter__', []);
        if (statement.target) this.#assign(frame, statement.target, entered);
        this.#run(frame, statement.body);
        return void this.callMethod(b, manager, '__exit__', [null, null, null]);
      }
      case 'declare':
        return;
      case 'def':
        // This is how the work of a `fork` is printed, just before it starts.
        this.#run(frame, statement.body);
        return variables.assign(statement.name, contentOf(variables.cell(RESULT)) ?? null);
      case 'class':
        fail('unsupported', 'a class within a function is not supported');
    }
  }

  #assign(frame: Frame, target: Expression, value: IValue): void {
    if (target.kind === 'name') return frame.variables.assign(target.name, value);
    if (target.kind === 'attribute')
      return this.#instance(this.#evaluate(frame, target.object)).assign(target.name, value);
    if (target.kind !== 'tuple') fail('invalid-model', 'something is assigned that is no variable');
    const count = target.items.length;
    const isOpen = value instanceof List && value.content instanceof Sequence;
    const itemAt = (i: number) =>
      value instanceof Blocked ? value : callOperator(this.#machine, frame.b, '__getitem__', value, BigInt(i));
    const items = isOpen || value instanceof Blocked ? range(count).map(itemAt) : itemsOf(value);
    if (items.length !== count) fail('ill-typed', `${items.length} values cannot be unpacked into ${count}`);
    for (const [i, item] of target.items.entries()) this.#assign(frame, item, items[i]);
  }

  #instance(x: IValue): Instance {
    return x instanceof Instance ? x : fail('invalid-model', `${describe(usable(x))} has no attributes`);
  }

  #evaluate(frame: Frame, expression: Expression): IValue {
    const { heap } = this.#machine;
    const all = (items: readonly Expression[]) => items.map((item) => this.#evaluate(frame, item));
    switch (expression.kind) {
      case 'literal':
        return expression.value;
      case 'name': {
        const value = contentOf(frame.variables.cell(expression.name));
        return value === undefined ? new Global(expression.name) : value;
      }
      case 'attribute':
        return this.#attribute(frame, this.#evaluate(frame, expression.object), expression.name);
      case 'index':
        return this.#operate(frame, {
          name: '__getitem__',
          args: all([expression.object, expression.index]),
          keywords: new Map(),
        });
      case 'tuple':
        return new Tuple(all(expression.items));
      case 'list':
        return new List(heap, all(expression.items));
      case 'dict': {
        const items = all(expression.items);
        return callOperator(
          this.#machine,
          frame.b,
          'dict',
          new Tuple(range(items.length / 2).map((i) => new Tuple(items.slice(2 * i, 2 * i + 2)))),
        );
      }
      case 'operator':
        return applyOperator(this.#machine, frame.b, expression.operator, all(expression.operands));
      case 'call':
        return this.#call(frame, expression);
    }
  }

  #attribute(frame: Frame, object: IValue, name: string): IValue {
    const { library, constants } = this.#script;
    if (object instanceof Blocked) return object;
    if (object instanceof Global && object.name === 'CONSTANTS') {
      const constant = constants[Number(name.slice(1))];
      return constant === undefined ? fail('invalid-model', `the constant '${name}' is missing`) : constant;
    }
    // A member of an enumeration is its value.
    if (!(object instanceof Global || object instanceof Instance) && name === 'value') return object;
    const own = object instanceof Global ? undefined : contentOf(this.#instance(object).cell(name));
    if (own !== undefined) return own;
    const member = library.member(describe(object), name);
    if (member)
      return (
        this.#machine.session.node({ name, op: 'constant' }, frame.b, () => this.constant(frame.b, member)) ?? null
      );
    return object instanceof Global
      ? new Global(`${object.name}.${name}`)
      : fail('invalid-model', `${describe(object)} has no attribute '${name}'`);
  }

  #call(frame: Frame, expression: CallExpression, unpacked?: number): IValue {
    const { callee } = expression;
    const special = callee.kind === 'name' ? this.#withType(frame, callee.name, expression.args) : undefined;
    if (special !== undefined) return special;
    const object = callee.kind === 'attribute' ? this.#evaluate(frame, callee.object) : undefined;
    const args = expression.args.map((arg) => this.#evaluate(frame, arg));
    const keywords = new Map([...expression.keywords].map(([name, arg]) => [name, this.#evaluate(frame, arg)]));
    if (callee.kind === 'attribute' && object !== undefined && !(object instanceof Global))
      return this.callMethod(frame.b, object, callee.name, args, keywords);
    // A variable may have the name of a builtin.
    const target =
      callee.kind === 'name' && CONVERSIONS.has(callee.name) ? new Global(callee.name) : this.#evaluate(frame, callee);
    return this.#callGlobal(frame, target, { args, keywords, unpacked });
  }

  /** The builtins that take a type, which is not to be evaluated. */
  #withType(frame: Frame, name: string, [first, second]: readonly Expression[]): IValue | undefined {
    if (name === 'uninitialized') return UNINITIALIZED;
    if (!second) return undefined;
    if (name === 'unchecked_cast') return this.#evaluate(frame, second);
    if (name === 'isinstance') return isInstance(usable(this.#evaluate(frame, first)), second);
    if (name !== 'annotate') return undefined;
    const value = this.#evaluate(frame, second);
    const conversion = CONVERSIONS.get(dottedName(first) ?? '');
    return conversion && value instanceof TorchTensor ? callOperator(this.#machine, frame.b, conversion, value) : value;
  }

  #callGlobal(
    frame: Frame,
    target: IValue,
    given: Omit<OperatorCall, 'name' | 'keywords'> & { keywords: Map<string, IValue> },
  ): IValue {
    const { args, keywords } = given;
    const { name } = target instanceof Global ? target : fail('invalid-model', `${describe(usable(target))} is called`);
    if (name === 'print') return null;
    if (name === 'getattr') return this.#attribute(frame, args[0] ?? null, String(args[1]));
    if (['fork', 'torch.wait', 'torch._unwrap_optional', 'ops.prim.unchecked_unwrap_optional'].includes(name))
      return args[0] ?? null;
    const [, namespace = 'aten', operator = CONVERSIONS.get(name)] = /^(?:torch|ops\.(\w+))\.(\w+)$/.exec(name) ?? [];
    if (operator)
      return this.#operate(frame, { ...given, name: namespace === 'aten' ? operator : `${namespace}::${operator}` });
    if (name.endsWith('.__new__'))
      return new Instance(this.#machine.heap, frame.variables.path, name.slice(0, -'.__new__'.length));
    const definition =
      this.#script.library.find(name) ?? fail('unsupported', `the function '${name}' is not supported`);
    if (definition.kind === 'def') return this.call(frame.b, definition, args, frame.variables.path, keywords);
    return definition.base === 'NamedTuple' ? new Tuple(args) : fail('invalid-model', `the class '${name}' is called`);
  }

  /** An obstacle goes on record, and blocks the result. */
  #operate({ b, variables }: Frame, call: OperatorCall): IValue {
    const { session } = this.#machine;
    const build = () => dispatch(this.#machine, b, upgraded(b, call, this.#script.version));
    const result = session.node({ name: variables.path || 'forward', op: qualified(call.name) }, b, build, () =>
      edgesOf(call.args),
    );
    return result === undefined ? session.blocked : result;
  }
}
