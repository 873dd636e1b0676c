#!/usr/bin/env node
// Declares the commands. Each is loaded only when it runs, so that --help and --version are quick.
import { createRequire } from 'node:module';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { UnspoolError } from '../base/errors.ts';
import { addCommonOptions, type CommonFlags, commaList, pairs, wholeNumber } from './arguments.ts';
import type { Invocation } from './invocation.ts';
import { Terminal } from './terminal.ts';
import { addTf2onnxOptions } from './tf2onnx.ts';

const EXIT = { cannotHandle: 1, wrongCall: 2 };

function toOwnError(error: unknown): UnspoolError {
  if (error instanceof UnspoolError) return error;
  if (error instanceof InvalidArgumentError) return new UnspoolError('usage', error.message);
  const hint = 'This is a bug in unspool. Please report it, with what --verbose prints.';
  return new UnspoolError('internal', error instanceof Error ? error.message : String(error), { hint, cause: error });
}

function action<Flags>(loadCommand: () => Promise<(invocation: Invocation<Flags>) => Promise<void>>) {
  return async (path: string, flags: Flags & CommonFlags) => {
    const terminal = new Terminal(flags);
    try {
      await (await loadCommand())({ path, flags, terminal });
    } catch (thrown) {
      const { code, message, file, node } = toOwnError(thrown);
      terminal.say(message, 'error');
      if (thrown instanceof Error && thrown.stack) terminal.detail(thrown.stack);
      terminal.result({ error: { code, message, file, node } });
      process.exitCode = code === 'usage' ? EXIT.wrongCall : EXIT.cannotHandle;
    }
  };
}

const { version, description } = createRequire(import.meta.url)('../../package.json');
const program = new Command('unspool').description(description).version(version).exitOverride();

const command = (name: string, summary: string, model = '<MODEL>') =>
  program.command(name).description(summary).argument(model, 'a file or folder, in any format that unspool reads');

// tf2onnx's users name the model with a flag.
const convert = command('convert', 'write a model as simplified, standard ONNX', '[MODEL]')
  .requiredOption('-o, --output <OUT.onnx>', 'the file to write')
  .option('--opset <N>', 'from 8 on (default: 18, or that of an ONNX model at 13 or later)', wholeNumber)
  .addOption(new Option('--rnn <FORM>', 'how to write recurrences').choices(['fused', 'scan', 'loop', 'unroll']))
  .option('--avoid-ops <A,B>', 'write those operators in terms of others, or fail', commaList)
  .option('--static', 'fail if a dynamic shape is left')
  .option('--int32', 'write int64 inputs and outputs as int32')
  .option('--external-data', 'put the weights in OUT.onnx.data, as happens anyway above 2 GB')
  .option('--no-optimize', 'do only what a legal file needs')
  .action(action(async () => (await import('./convert.ts')).convert));

command('compile', 'write a standalone module that runs a model')
  .requiredOption('-o, --output <DIR>', 'the folder to write')
  .addOption(new Option('--target <TARGET>', 'what to compile to').choices(['wasm', 'native', 'c']).default('wasm'))
  .option('--threads <N>', 'share large kernels among that many threads', wholeNumber)
  .option('--relaxed-simd', 'add a faster build, with fused multiply-adds, for the engines that accept it')
  .addOption(
    new Option('--store-weights <TYPE>', 'round the large weights, for a smaller download').choices([
      'float16',
      'int8',
    ]),
  )
  .option('--single-file', 'put everything inside model.mjs')
  .option('--prefix <NAME>', 'for C: what its names start with (default: model)')
  .option('--cpu <KIND>', 'for C: generic (the default), scalar, neon, avx2 or avx512')
  .option('--external-weights', 'for C: put the weights in model.bin, and not in model.c')
  .option('--max-steps <N>', 'make a loop fail in place of taking more steps', wholeNumber)
  .action(action(async () => (await import('./compile.ts')).compile));

command('run', 'run a model')
  .option('--input <NAME=FILE.npy>', 'an input tensor (repeatable)', pairs(String))
  .option('-o, --output <OUT.npz>', 'write the outputs there, and not a summary of them')
  .addOption(new Option('--engine <ENGINE>', 'what runs it').choices(['wasm', 'native', 'reference']).default('wasm'))
  .option('--max-steps <N>', 'make a loop fail in place of taking more steps', wholeNumber)
  .action(action(async () => (await import('./run.ts')).run));

command('view', 'draw a model, as one self-contained page or as SVG')
  .requiredOption('-o, --output <PAGE.html>', 'the file to write; a name that ends in .svg gets a picture')
  .option('--no-optimize', 'draw the model only as it was imported')
  .action(action(async () => (await import('./view.ts')).view));

program.commands.forEach(addCommonOptions);
addTf2onnxOptions(convert);

program
  .command('ui')
  .description('serve, to this machine alone, a page that converts models in the browser')
  .option('--port <N>', 'the port (default: any that is free)', wholeNumber)
  .option('--json', 'print one JSON object on stdout')
  .action((flags) => action(async () => (await import('./ui.ts')).ui)('', flags));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error.exitCode === 0 ? 0 : EXIT.wrongCall;
}
