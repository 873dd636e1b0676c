import { describeNode, isError } from '../base/errors.ts';
import { plural } from '../base/text.ts';
import { openerFor } from '../node/load.ts';
import { type ImportedModel, type LoadOptions, loadWith } from '../pipelines/load.ts';
import type { CallOptions } from '../pipelines/options.ts';
import type { Feeds } from '../pipelines/tensors.ts';
import type { RewriteEvent } from '../rewrite/rewriter.ts';
import { type CommonFlags, loadOptionsFrom } from './arguments.ts';
import { portsOf, UNNAMED, withPortNames } from './feeds.ts';
import { inputPaths } from './outputs.ts';
import type { Terminal } from './terminal.ts';

/** What a command is given. */
export interface Invocation<Flags> {
  readonly path: string;
  /** The arguments after that. */
  readonly operands: readonly string[];
  readonly flags: Flags & CommonFlags;
  readonly terminal: Terminal;
}

export function callOptionsFor({ flags, terminal }: Invocation<unknown>): CallOptions {
  const trace = ({ rule, op, sources, refusal, number }: RewriteEvent) => {
    if (number !== undefined) terminal.advance(() => plural(number, 'rewrite'));
    if (flags.trace)
      terminal.say(`${rule}: ${sources[0] ? describeNode(sources[0]) : op}${refusal ? `: refused, ${refusal}` : ''}`);
  };
  return {
    limits: flags.limit,
    accept: flags.accept,
    onWarning: (_, notice) => terminal.tell(notice),
    onProgress: (progress) => terminal.progress(progress),
    rewrites: { trace, stopAfter: flags.stopAfter },
  };
}

export function loadModel(invocation: Invocation<unknown>, overrides: LoadOptions = {}): Promise<ImportedModel> {
  return loadWith(
    openerFor((path) => inputPaths.add(path)),
    invocation.path,
    {
      ...loadOptionsFrom(invocation.flags),
      ...callOptionsFor(invocation),
      ...overrides,
    },
  );
}

/** Where the model cannot be read without knowing more of its inputs, it takes the shapes of the feeds. */
export function loadModelFor(invocation: Invocation<unknown>, feeds: Feeds): Promise<ImportedModel> {
  return loadModel(invocation).catch(async (error) => {
    if (!isError(error, 'unknown-rank', 'needs-constant') || Object.keys(feeds).length === 0) throw error;
    const arrays = Object.entries(feeds);
    const named = Object.hasOwn(feeds, UNNAMED)
      ? withPortNames(portsOf(await loadModel(invocation, { keepBlocked: true })), 'input', arrays)
      : arrays;
    const fed = Object.fromEntries(named.map(([name, { dims }]) => [name, dims]));
    return loadModel(invocation, { shapes: { ...fed, ...loadOptionsFrom(invocation.flags).shapes } });
  });
}
