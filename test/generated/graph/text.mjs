// Graphs as text, in which a failure is printed and then kept as a test:
//
//   opset 13 (x: float32[N, 2]) {
//     y = Gather(x, int64[]{-1}, axis=1)
//     return y
//   }
//   run x=float32[1, 2]{0.5, NaN}
import { isDType, isWide } from '../../../src/base/dtype.ts';
import { isBody, isTensor, tensor } from './graph.mjs';

/** The fewest digits that give the same element. */
function printElement(dtype, value) {
  if (typeof value === 'string') return JSON.stringify(value);
  if (Object.is(value, -0)) return '-0';
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return String(value);
  const shortened = [2, 4, 6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits)));
  return String(shortened.find((short) => tensor(dtype, [], [short]).values[0] === value) ?? value);
}

export const printTensor = ({ dtype, dims, values }) =>
  `${dtype}[${dims.join(', ')}]{${values.map((value) => printElement(dtype, value)).join(', ')}}`;

function printAttribute(value, indent) {
  if (isTensor(value)) return printTensor(value);
  if (isBody(value)) return printBody(value, indent);
  if (Array.isArray(value)) return `[${value.map(printAttribute).join(', ')}]`;
  return typeof value === 'string' ? JSON.stringify(value) : String(value);
}

function printNode({ type, inputs, outputs, attrs }, indent) {
  const operands = inputs.map((input) => (isTensor(input) ? printTensor(input) : (input ?? '_')));
  const settings = Object.entries(attrs).map(([name, value]) => `${name}=${printAttribute(value, indent)}`);
  return `${outputs.join(', ')} = ${type}(${[...operands, ...settings].join(', ')})`;
}

const printPorts = (ports) =>
  ports.map(({ name, dtype, shape }) => (shape ? `${name}: ${dtype}[${shape.join(', ')}]` : name)).join(', ');

function printBody({ inputs, nodes, outputs }, indent) {
  const inner = `${indent}  `;
  const lines = [...nodes.map((node) => printNode(node, inner)), `return ${printPorts(outputs)}`];
  return `(${printPorts(inputs)}) {\n${lines.map((line) => `${inner}${line}\n`).join('')}${indent}}`;
}

export function printGraph(graph) {
  const feeds = (run) => Object.entries(run).map(([name, feed]) => ` ${name}=${printTensor(feed)}`);
  const runs = graph.runs.map((run) => `run${feeds(run).join(',')}`);
  return [`opset ${graph.opset} ${printBody(graph, '')}`, ...runs].join('\n');
}

class Parser {
  #tokens;
  #at = 0;

  constructor(text) {
    this.#tokens = text.match(/#.*|"(?:[^"\\]|\\.)*"|[\w.+?-]+|\S/g).filter((token) => token[0] !== '#');
  }

  #peek(ahead = 0) {
    return this.#tokens[this.#at + ahead];
  }

  #take() {
    return this.#tokens[this.#at++];
  }

  #accept(token) {
    return this.#peek() === token && Boolean(this.#take());
  }

  #expect(token) {
    if (!this.#accept(token)) throw new SyntaxError(`expected '${token}', and found '${this.#peek()}'`);
  }

  #separated(item) {
    const items = [item()];
    while (this.#accept(',')) items.push(item());
    return items;
  }

  #enclosed([open, close], item) {
    this.#expect(open);
    const items = this.#peek() === close ? [] : this.#separated(item);
    this.#expect(close);
    return items;
  }

  #element(isBig = false) {
    const token = this.#take();
    if (token[0] === '"') return JSON.parse(token);
    return isBig || /^-?\d{16,19}$/.test(token) ? BigInt(token) : Number(token);
  }

  #shape() {
    return this.#enclosed('[]', () => (/^\d/.test(this.#peek()) ? this.#element() : this.#take()));
  }

  #tensor() {
    const dtype = this.#take();
    const dims = this.#shape();
    const values = this.#enclosed('{}', () => this.#element(isWide(dtype)));
    return tensor(dtype, dims, values);
  }

  #port() {
    const name = this.#take();
    return this.#accept(':') ? { name, dtype: this.#take(), shape: this.#shape() } : { name };
  }

  #attribute() {
    if (isDType(this.#peek())) return this.#tensor();
    if (this.#peek() === '(') return this.#body();
    return this.#peek() === '[' ? this.#enclosed('[]', () => this.#element()) : this.#element();
  }

  #setting() {
    const name = this.#take();
    this.#expect('=');
    return [name, this.#attribute()];
  }

  #operand() {
    if (isDType(this.#peek())) return this.#tensor();
    return this.#accept('_') ? undefined : this.#take();
  }

  #node() {
    const outputs = this.#separated(() => this.#take());
    this.#expect('=');
    const type = this.#take();
    const items = this.#enclosed('()', () => (this.#peek(1) === '=' ? this.#setting() : this.#operand()));
    const inputs = items.filter((item) => !Array.isArray(item));
    return { type, inputs, outputs, attrs: Object.fromEntries(items.filter(Array.isArray)) };
  }

  #body() {
    const inputs = this.#enclosed('()', () => this.#port());
    const nodes = [];
    this.#expect('{');
    while (!this.#accept('return')) nodes.push(this.#node());
    const outputs = this.#separated(() => this.#port());
    this.#expect('}');
    return { inputs, nodes, outputs };
  }

  graph() {
    this.#expect('opset');
    const graph = { opset: this.#element(), ...this.#body(), runs: [] };
    while (this.#accept('run'))
      graph.runs.push(Object.fromEntries(graph.inputs.length > 0 ? this.#separated(() => this.#setting()) : []));
    if (this.#peek()) this.#expect('run');
    return graph;
  }
}

/** A comment runs from `#` to the end of its line. */
export const parseGraph = (text) => new Parser(text).graph();
