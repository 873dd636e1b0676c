import { describeNode } from '../base/errors.ts';
import { Notices } from '../base/notices.ts';
import { plural } from '../base/text.ts';
import { openerFor } from '../node/load.ts';
import type { Data } from '../pipelines/data/contents.ts';
import { portsOf, UNNAMED, withPortNames } from '../pipelines/data/ports.ts';
import { loadOptionsFrom } from '../pipelines/flags/reading.ts';
import type { ImportedModel } from '../pipelines/import.ts';
import { type CallerFacts, type LoadOptions, loadWith } from '../pipelines/load.ts';
import type { CallOptions } from '../pipelines/options.ts';
import { withLikeliestRanks } from '../pipelines/ranks.ts';
import type { RewriteEvent } from '../rewrite/rewriter.ts';
import type { CommonFlags } from './arguments.ts';
import { withFlags } from './flags.ts';
import { importLayers } from './layers.ts';
import type { CommandFiles } from './outputs.ts';
import type { Terminal } from './terminal.ts';

/** What a command is given. */
export interface Invocation<Flags> {
  readonly path: string;
  /** The arguments after that. */
  readonly operands: readonly string[];
  readonly flags: Flags & CommonFlags;
  readonly terminal: Terminal;
  readonly files: CommandFiles;
}

export function callOptionsFor({ flags, terminal }: Invocation<unknown>): CallOptions {
  const trace = ({ rule, op, sources, refusal, number }: RewriteEvent) => {
    if (number !== undefined) terminal.advance(() => plural(number, 'rewrite'));
    if (!flags.trace) return;
    const outcome = refusal ? `: refused, ${withFlags(refusal)}` : '';
    terminal.say(`${rule}: ${sources[0] ? describeNode(sources[0]) : op}${outcome}`);
  };
  return {
    limits: flags.limit,
    accept: flags.accept,
    onWarning: (_, notice) => terminal.tell(notice),
    onProgress: (progress) => terminal.progress(progress),
    rewrites: { trace, stopAfter: flags.stopAfter },
  };
}

export async function loadModel(
  invocation: Invocation<unknown>,
  overrides: LoadOptions = {},
  known?: CallerFacts,
): Promise<ImportedModel> {
  const { path, flags, files } = invocation;
  const custom = await importLayers(flags.layers, files);
  const options = { ...loadOptionsFrom(flags), ...custom, ...callOptionsFor(invocation), ...overrides };
  return loadWith(openerFor(files.noteInput), path, options, known);
}

/** Where the model cannot be read without knowing more of its inputs, it takes the shapes of the arrays. */
export async function loadModelFor(invocation: Invocation<unknown>, data: Data): Promise<ImportedModel> {
  const arrays = [...data].flatMap(([name, { content }]) => ('dims' in content ? [[name, content] as const] : []));
  if (data.size === 0)
    return withLikeliestRanks(await loadModel(invocation), new Notices(callOptionsFor(invocation)).notify);
  const fedShapes: CallerFacts['fedShapes'] = async (partial) => {
    const named = data.has(UNNAMED) ? withPortNames(portsOf(await partial()), 'input', arrays) : arrays;
    return Object.fromEntries(named.map(([name, { dims }]) => [name, dims]));
  };
  return loadModel(invocation, {}, arrays.length > 0 ? { fedShapes } : {});
}
