// Where onnxruntime fails on a file that we wrote, though not on its source, and any way round would cost every model.
// The evidence is gathered each time: the file, read back and interpreted, has to give the right results.
import { subgraphsOf } from '../../../src/codec/onnx/schema.ts';
import { allNodes, typesIn } from '../graph/graph.mjs';
import { hasEmpty, hasNonFinite } from './cases.mjs';
import { meets } from './stepwise.mjs';

const isNoSquare = ({ type, inputs }) => type === 'Pow' && inputs[1].values?.[0] !== 2;

const isJust = (x, size) => x.values.length === 1 && Math.abs(Number(x.values[0])) === size;
const scalesByInfinity = ({ type, operands }) =>
  type === 'Div' ? isJust(operands[1], 0) : type === 'Mul' && operands.some((x) => isJust(x, Infinity));

const widensZero = ({ type, operands: [x] }) =>
  type === 'Cast' && x.dtype === 'float16' && x.values.some((n) => n === 0);
/** Whether the verdict finds a number, in place of a 0, that float16 would round to 0. */
const missesUnderflow = (detail) => Math.abs(/has (\S+) at \d+, and should have 0$/.exec(detail)?.[1]) <= 2 ** -25;

const nodesOf = ({ node: nodes }) => nodes.flatMap((node) => [node, ...subgraphsOf(node).flatMap(nodesOf)]);
const holds = (file, types) => nodesOf(file).some(({ op_type }) => types.test(op_type));

/** `when` is given the `source` graph, the `file`'s graph as ONNX has it, the `form`, and the verdict's fields. */
export const WRITTEN_FAULTS = [
  {
    reason: 'a cell that was written out becomes GRU or LSTM, which end the process on an empty batch',
    when: ({ source, file, outcome }) =>
      outcome === 'crashed' && holds(file, /^(GRU|LSTM)$/) && meets(source, hasEmpty),
  },
  {
    reason:
      'a cell that was written out becomes RNN, GRU or LSTM, whose activations make a number of NaN or an infinity',
    when: ({ source, file, outcome }) =>
      outcome === 'wrong' && holds(file, /^(RNN|GRU|LSTM)$/) && meets(source, hasNonFinite),
  },
  {
    reason: 'a Scan along another axis than the first divides by the size of an empty tensor',
    when: ({ source, file, detail }) =>
      detail.includes('SIGFPE') &&
      nodesOf(file).some(({ attribute }) => attribute.some(({ name }) => /^scan_.*_axes$/.test(name))) &&
      meets(source, hasEmpty),
  },
  {
    reason: 'its MatMul does not broadcast a batch of 1 to a batch of 0',
    when: ({ source, detail }) => /MatMul.*cannot broadcast/.test(detail) && meets(source, hasEmpty),
  },
  {
    reason: 'its optimiser fuses a factor into a MatMul, or an epsilon into a normalisation, as a float32',
    when: ({ source, file, form, outcome, detail }) =>
      outcome === 'wrong' &&
      form.optimized &&
      !/NaN|Infinity|should be/.test(detail) &&
      holds(file, /^(MatMul|ReduceMean)$/) &&
      typesIn(source).includes('float64'),
  },
  {
    reason: 'its optimiser moves an infinite factor into a MatMul, which applies it last or refuses it',
    when: ({ source, file, form, outcome, detail }) =>
      (outcome === 'wrong' || /alpha attribute must be finite/.test(detail)) &&
      form.optimized &&
      holds(file, /^MatMul$/) &&
      meets(source, scalesByInfinity),
  },
  {
    reason: 'its optimiser takes a formula for a layer normalisation, whatever the exponent of its Pow',
    when: ({ source, file, form, outcome }) =>
      outcome === 'wrong' && form.optimized && holds(file, /^ReduceMean$/) && allNodes(source).some(isNoSquare),
  },
  {
    reason: 'its optimiser writes Reshapes with a -1 or a 0, which do not suit an empty tensor',
    when: ({ source, form, detail }) =>
      form.optimized &&
      /cannot be reshaped|Target shape product of 0|MatMulAddFusion.*between 0 and/.test(detail) &&
      meets(source, hasEmpty),
  },
  {
    reason:
      'its optimiser inlines an If on a constant, which --no-optimize keeps, and drops a node that the branch reads',
    when: ({ file, form, detail }) =>
      form.optimized && form.optimize === false && /is not a graph input/.test(detail) && holds(file, /^If$/),
  },
  {
    reason: 'where it computes a float16 node in float32, it skips a Cast to float16 before it, and so an overflow',
    when: ({ source, file, outcome }) =>
      outcome === 'wrong' &&
      holds(file, /^Cast$/) &&
      typesIn(source).includes('float16') &&
      meets(source, hasNonFinite),
  },
  {
    reason: 'where it computes a float16 node in float32, a Cast after it reads that result, which has not underflowed',
    when: ({ source, file, detail }) => missesUnderflow(detail) && holds(file, /^Cast$/) && meets(source, widensZero),
  },
  {
    reason: 'its optimiser takes (1 / y) * y for y / y, in the integers of a remainder that is written out too',
    when: ({ source, form, outcome }) =>
      outcome === 'wrong' &&
      form.optimized &&
      allNodes(source).some(({ type, inputs }) => type === 'Mod' && Number(inputs[0].values?.[0]) === 1),
  },
];
