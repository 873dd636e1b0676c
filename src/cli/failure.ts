// How a command ends when something is thrown: with the cause and what to do, and never with a bare stack.
import { InvalidArgumentError } from 'commander';
import { UnspoolError } from '../base/errors.ts';
import { shortageIn } from '../base/shortages.ts';
import { ioError } from '../node/io-error.ts';
import { withFlags } from './flags.ts';
import type { Terminal } from './terminal.ts';

export const EXIT = { cannotHandle: 1, wrongCall: 2 };

function toOwnError(thrown: unknown): UnspoolError {
  if (thrown instanceof UnspoolError) return thrown;
  if (thrown instanceof InvalidArgumentError) return new UnspoolError('usage', thrown.message);
  const message = thrown instanceof Error ? thrown.message : String(thrown);
  const hint = 'This is a bug in unspool. Please report it, with what --verbose prints.';
  return shortageIn(thrown) ?? new UnspoolError('internal', message, { hint, cause: thrown });
}

/** The message is one line here, since that of an error which is not ours has not been escaped. */
function traceOf({ name, message, stack = '' }: Error): string[] {
  const frames = stack.replace(message, '').split('\n');
  return [`${name}: ${message}`, ...frames.filter((line) => /^\s+at /.test(line))];
}

export function report(thrown: unknown, terminal: Terminal): void {
  const { code, message, file, node } = toOwnError(thrown);
  process.exitCode = code === 'usage' ? EXIT.wrongCall : EXIT.cannotHandle;
  terminal.say(withFlags(message).split('\n'), 'error');
  if (thrown instanceof Error) terminal.detail(traceOf(thrown));
  try {
    terminal.result({ error: { code, message, file, node } });
  } catch {
    // Standard output cannot be written, and stderr has told of the error.
  }
}

/** Pipes fail after the write has returned. A reader that leaves early, as `head` does, is no failure. */
export function watchStreams(terminal: Terminal): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') report(ioError('standard output', 'write', error), terminal);
  });
  // With stderr gone there is nowhere to say so, and the work can still be done.
  process.stderr.on('error', () => {});
}
