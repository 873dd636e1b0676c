// A step of float64 arithmetic is hundreds of instructions. Drivers write every call out in place, and then take time
// that grows with the square of the code. So a statement with many such steps becomes a loop that takes one in each turn:
//
//   y = (a + b) * c        for i < 2 {
//                            if i < 1 { left = a; right = b; op = 0 } else { left = result; right = c; op = 1 }
//                            if op == 0 { result = left + right } else { result = left * right }
//                          }
//                          y = result
import { getOrInsert } from '../../base/arrays.ts';
import { type Block, Code, type Statement } from '../../loop-ir/code.ts';
import type { Apply, Expr, Primitive, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { nodesOf } from '../../loop-ir/transform.ts';

const LONG: readonly Primitive[] = ['add', 'mul', 'div', 'sqrt', 'round', 'floor', 'ceil', 'sub'];
const FEW_STEPS = 3;

const isLong = (node: Expr): boolean => node.kind === 'apply' && node.dtype === 'float64' && LONG.includes(node.op);

/** Runs the block whose number is `which`. */
function choose(code: Code, which: Expr, blocks: readonly Block[], first = 0): void {
  const half = blocks.length >> 1;
  if (half === 0) for (const statement of blocks[0]) code.append(statement);
  else
    code.if(
      e.lt(which, first + half),
      () => choose(code, which, blocks.slice(0, half), first),
      () => choose(code, which, blocks.slice(half), first + half),
    );
}

function roll(statement: Extract<Statement, { readonly value: Expr }>): Block {
  const [left, right, result] = [0, 1, 2].map(() => e.variable('float64'));
  const op = e.variable('int32');
  const ops: Primitive[] = [];
  const turns: Block[] = [];
  const held = new Map<Expr, Variable>();
  let turn = new Code();

  const take = (node: Apply): Expr => {
    const [a, b = a] = node.args.map(visit);
    const own = node.op === 'sub' ? 'add' : node.op;
    if (!ops.includes(own)) ops.push(own);
    turn.assign(left, a);
    turn.assign(right, node.op === 'sub' ? e.neg(b) : b);
    turn.assign(op, e.size(ops.indexOf(own)));
    turns.push(turn.statements);
    turn = new Code();
    return result;
  };
  const visit = (node: Expr): Expr => {
    if (node.kind !== 'apply' && node.kind !== 'load') return node;
    return getOrInsert(held, node, () => {
      const value = node.kind === 'load' ? node : isLong(node) ? take(node) : { ...node, args: node.args.map(visit) };
      return turn.variable(value);
    });
  };
  const value = visit(statement.value);

  const code = new Code();
  const steps = ops.map((own): Block => {
    const args = ['add', 'mul', 'div'].includes(own) ? [left, right] : [left];
    return [{ kind: 'assign', variable: result, value: e.apply(own, args, 'float64') }];
  });
  code.repeat(turns.length, (i) => {
    choose(code, e.size(i), turns);
    choose(code, op, steps);
  });
  return [...code.statements, ...turn.statements, { ...statement, value }];
}

/** The statements that stand for one. */
export const rolledUp = (statement: Statement): Block =>
  'value' in statement && nodesOf(statement.value).filter(isLong).length > FEW_STEPS ? roll(statement) : [statement];
