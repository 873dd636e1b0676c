import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeGraph } from '../../../src/analysis/diagram/describe.ts';
import { itemsIn } from '../../../src/analysis/diagram/diagram.ts';
import { layOut } from '../../../src/analysis/diagram/scene.ts';
import { range } from '../../../src/base/arrays.ts';
import { modelOf } from '../../support/graphs.ts';
import { diagramOf, unrolledModel } from './support.ts';

/** Items from the positions that each reads. They differ in size, and have two results. */
const blockOf = (reads) => ({
  title: '',
  items: reads.map((earlier, id) => ({
    id,
    family: 'other',
    title: 'n'.repeat(1 + ((id * 7) % 13)),
    subtitle: '',
    lines: range(id % 3).map(String),
    operands: earlier.map((from, i) => ({ role: 'x', from: [from, (id + i) % 2] })),
    results: [{ label: '1×8' }, { label: '8' }],
    obstacles: [],
    blocks: [],
  })),
});

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
const holds = (a, b) => a.x <= b.x && a.y <= b.y && b.x + b.width <= a.x + a.width && b.y + b.height <= a.y + a.height;

/** All that is wrong with a scene that has nothing open. */
function faultsIn({ boxes, wires, width, height }) {
  const frame = { x: -1, y: 0, width: width + 2, height };
  const misplaced = boxes.filter((box) => !holds(frame, box) || boxes.some((o) => o !== box && overlap(box, o)));
  const astray = wires.filter(({ from, to, points, far }) => {
    const touches = (box, [x, y], edge) => y === edge && x > box.x && x < box.x + box.width;
    const steps = points.slice(1).map(([x, y], i) => {
      const [lastX, lastY] = points[i];
      return { x: Math.min(x, lastX), y: lastY, width: Math.abs(x - lastX), height: y - lastY };
    });
    return (
      !touches(boxes[from], points[0], boxes[from].y + boxes[from].height) ||
      !touches(boxes[to], points.at(-1), boxes[to].y) ||
      steps.some((step) => step.height <= 0 || (!far && boxes.some((box) => overlap(step, box))))
    );
  });
  return [...misplaced, ...astray];
}

test('boxes keep apart, and every wire runs down from its maker to its reader past all others', () => {
  const graphs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 40, size: 'max' });
  fc.assert(
    fc.property(graphs, (picks) => {
      const reads = picks.map((some, id) => (id === 0 ? [] : some.map((pick) => pick % id)));
      const scene = layOut(blockOf(reads), new Set());
      expect(scene.wires.map(({ from, to }) => [to, from].join()).sort()).toEqual(
        reads.flatMap((some, to) => some.map((from) => [to, from].join())).sort(),
      );
      expect(faultsIn(scene)).toEqual([]);
    }),
    { numRuns: 150, seed: 1 },
  );
});

test('a chain of 20,000 is one straight column', () => {
  const { boxes } = layOut(blockOf(range(20_000).map((id) => (id ? [id - 1] : []))), new Set());
  expect(new Set(boxes.map(({ x, width }) => x + width / 2)).size).toBe(1);
  expect(boxes.every(({ y }, i) => i === 0 || y > boxes[i - 1].y)).toBe(true);
});

test('an unrolled loop stays narrow, by drawing only the ends of its longest wires', async () => {
  const [graph] = (await diagramOf(unrolledModel(60), { optimize: false })).graphs;
  const scene = layOut(graph, new Set());
  expect(faultsIn(scene)).toEqual([]);
  expect(scene.wires.filter(({ far }) => far).length).toBeGreaterThan(60);
  expect(scene.width).toBeLessThan(1500);
});

test('an open box holds its regions, each in its own area', () => {
  const model = modelOf(`(%c: bool[], %h: float32[4], %xs: float32[T, 4]) {
    %y = If(%c, %h, %xs) (%a: float32[4], %as: float32[T, 4]) {
      %last = Scan(%a, %as, states=1, sliced=1) (%s: float32[4], %x: float32[4]) {
        %next = Add(%s, %x)
        return %next
      }
      return %last
    } (%b: float32[4], %bs: float32[T, 4]) {
      %n = Neg(%b)
      return %n
    }
    return %y
  }`);
  const graph = describeGraph('', model, []);
  const titles = (open) => layOut(graph, new Set(open)).boxes.map(({ item }) => item.title);
  expect(titles([])).toEqual(['c', 'h', 'xs', 'If', 'y0']);
  const { boxes } = layOut(graph, new Set(itemsIn(graph).map(({ id }) => id)));
  const boxOf = (item) => boxes.find((box) => box.item === item);
  const opened = boxes.filter(({ areas }) => areas.length > 0);
  expect(opened.map(({ areas }) => areas.map(({ title }) => title))).toEqual([['then', 'else'], ['']]);
  for (const { x, y, areas, item } of opened) {
    for (const [i, area] of areas.entries())
      expect(
        item.blocks[i].items.every((inner) => holds({ ...area, x: x + area.x, y: y + area.y }, boxOf(inner))),
      ).toBe(true);
  }
  expect(opened[1].item.blocks[0].items.map(({ title }) => title)).toEqual(['state', 'slice', 'Add', 'next state']);
});
