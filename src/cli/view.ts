import { itemsIn } from '../analysis/diagram/diagram.ts';
import { toSvg } from '../analysis/diagram/files.ts';
import { loadToDraw, toDiagram } from '../analysis/diagram/index.ts';
import { formatBytes, plural } from '../base/text.ts';
import { toHtml } from '../node/viewer.ts';
import { reportWithFlags, withFlags } from './flags.ts';
import { callOptionsFor, type Invocation, loadModel } from './invocation.ts';
import { formatNamedBy } from './outputs.ts';

export interface ViewFlags {
  readonly output: string;
  readonly optimize: boolean;
}

export async function view(invocation: Invocation<ViewFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const format = formatNamedBy(flags.output, ['html', 'svg']);
  const model = await loadToDraw((options) => loadModel(invocation, options));
  const diagram = toDiagram(model, { optimize: flags.optimize, ...callOptionsFor(invocation) });
  const text = await (format === 'svg' ? toSvg : toHtml)(reportWithFlags(diagram));
  await invocation.files.write(new Map([[flags.output, text]]));

  const { graphs } = diagram;
  const bytes = Buffer.byteLength(text);
  const obstacles = [...new Set([...graphs.flatMap(itemsIn).flatMap((item) => item.obstacles), ...diagram.obstacles])];
  for (const obstacle of obstacles) terminal.say(withFlags(obstacle).split('\n'), 'warning');
  const counts = graphs.map(({ title, nodes }) => `${plural(nodes, 'node')} as ${title.toLowerCase()}`);
  terminal.say(`wrote ${flags.output}: ${formatBytes(bytes)}, ${counts.join(', ')}`);
  const nodes = Object.fromEntries(graphs.map(({ title, nodes }) => [title.toLowerCase(), nodes]));
  terminal.result({ files: [flags.output], bytes, nodes, obstacles });
}
