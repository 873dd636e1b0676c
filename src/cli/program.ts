// Declares the commands. Each is loaded only when it runs, so that --help and --version are quick.
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { parseRange, wholeNumber } from '../pipelines/flags/notation.ts';
import { CHECKING, COMPILING, CONVERTING, DATA, PORTS, QUANTIZING } from '../pipelines/flags/table.ts';
import { addCommonOptions, addFlags, asArgument, type CommonFlags, optionFor } from './arguments.ts';
import { EXIT, report, watchStreams } from './failure.ts';
import type { Invocation } from './invocation.ts';
import { print, Terminal } from './terminal.ts';
import { addTf2onnxOptions } from './tf2onnx.ts';

function action<Flags>(loadCommand: () => Promise<(invocation: Invocation<Flags>) => Promise<void>>) {
  return async function (this: Command) {
    const [path, ...operands] = this.args;
    const flags = this.opts() as Flags & CommonFlags;
    const terminal = new Terminal(flags);
    try {
      const [run, { CommandFiles }] = await Promise.all([loadCommand(), import('./outputs.ts')]);
      await run({ path, operands, flags, terminal, files: new CommandFiles() });
    } catch (thrown) {
      report(thrown, terminal);
    }
  };
}

const { version, description } = createRequire(import.meta.url)('../../package.json');
export const program = new Command('unspool')
  .description(description)
  .version(version)
  .configureOutput({ writeOut: print })
  .exitOverride();

const command = (name: string, summary: string, model = '<MODEL>') =>
  program.command(name).description(summary).argument(model, 'a file or folder, a URL, or hf:OWNER/NAME/PATH');

/** The flags that say how a file is written, for each command that writes one or tries to. */
const WRITING = [
  CONVERTING.opset,
  CONVERTING.rnn,
  CONVERTING['avoid-ops'],
  CONVERTING['standard-ops'],
  CONVERTING.static,
  { ...PORTS.int32, help: 'write int64 inputs and outputs as int32' },
  CONVERTING['no-optimize'],
];
const RUNNING = [COMPILING.threads, COMPILING.precision];
const RELAXED_SIMD = ['--relaxed-simd', 'use relaxed SIMD in the engines that have it (the default)'] as const;

const engineOption = () => optionFor(CHECKING.engine).default('wasm');

// tf2onnx's users name the model with a flag.
const convert = command('convert', 'write a model as simplified, standard ONNX, or as TFLite', '[MODEL]');
addFlags(convert, WRITING).requiredOption(
  '-o, --output <OUT.onnx>',
  'the file to write; a name that ends in .tflite gets TFLite',
);
addFlags(convert, [
  { ...CONVERTING.to, help: 'the format, whatever the name ends in' },
  CONVERTING.micro,
  CONVERTING['inputs-as-nhwc'],
  CONVERTING['outputs-as-nhwc'],
  CONVERTING['external-data'],
  CONVERTING.verify,
]).action(action(async () => (await import('./convert.ts')).convert));

const compile = command('compile', 'write a standalone module that runs a model')
  .requiredOption('-o, --output <DIR>', 'the folder to write')
  .addOption(optionFor(COMPILING.target).default('wasm'))
  .addOption(optionFor(COMPILING.threads))
  .option(...RELAXED_SIMD);
addFlags(compile, [
  COMPILING['no-relaxed-simd'],
  COMPILING.precision,
  COMPILING['store-weights'],
  COMPILING.worklet,
  ...Object.values(PORTS),
  COMPILING['single-file'],
  COMPILING.prefix,
  COMPILING.cpu,
  COMPILING['external-weights'],
  COMPILING.capacity,
  COMPILING['max-steps'],
]).action(action(async () => (await import('./compile.ts')).compile));

const run = command('run', 'run a model')
  .addOption(optionFor(CHECKING.input))
  .option('-o, --output <OUT.npz>', 'write the outputs there, as .npz, .npy, .wav, .png, .jpg, .csv or .json')
  .addOption(engineOption());
addFlags(run, [...RUNNING, COMPILING['max-steps']]).action(action(async () => (await import('./run.ts')).run));

command('view', 'draw a model, as one self-contained page or as SVG')
  .requiredOption('-o, --output <PAGE.html>', 'the file to write; a name that ends in .svg gets a picture')
  .addOption(optionFor({ ...CONVERTING['no-optimize'], help: 'draw the model only as it was imported' }))
  .action(action(async () => (await import('./view.ts')).view));

addFlags(command('inspect', "show a model's inputs, outputs, operators and cost, and all that would block it"), WRITING)
  .addOption(
    new Option('--emit <IR>', 'print the graph, or the kernels, in place of the summary').choices(['graph', 'loops']),
  )
  .action(action(async () => (await import('./inspect.ts')).inspect));

const verify = command('verify', 'compare a model with each form that unspool makes of it, or with another');
addFlags(verify, [
  ...WRITING,
  { ...CONVERTING.to, help: 'the format to write and read back (default: onnx)' },
  CONVERTING.micro,
  CHECKING.input,
  CHECKING.expect,
  CHECKING.samples,
  CHECKING.seed,
  CHECKING.rtol,
  CHECKING.atol,
  { ...CHECKING.engine, help: 'what to compile it for (default: wasm)', choices: ['wasm', 'native', 'webgpu'] },
  COMPILING['store-weights'],
  COMPILING.threads,
])
  .argument('[OTHER]', 'a second model, in any format; either may be a compiled folder')
  .option('--save <OUT.onnx>', 'on a mismatch, write a small model that shows it, and its inputs')
  .action(action(async () => (await import('./verify.ts')).verify));

const bench = command('bench', 'time a model, with a profile by source node')
  .addOption(optionFor(CHECKING.input))
  .addOption(engineOption());
addFlags(bench, RUNNING).option(...RELAXED_SIMD);
addFlags(bench, [
  { ...COMPILING['no-relaxed-simd'], help: 'time plain WebAssembly, though the engine has relaxed SIMD' },
  CHECKING.seconds,
  CHECKING.seed,
  CHECKING['no-profile'],
]).action(action(async () => (await import('./bench.ts')).bench));

for (const maker of [convert, compile, run, verify, bench]) {
  addFlags(maker.optionsGroup('Quantising:'), Object.values(QUANTIZING));
  addFlags(maker.optionsGroup('Sound, pictures and tables:'), Object.values(DATA));
}
run
  .option('--output-rate <N>', "the rate of the model's output, where that is not its input's", asArgument(wholeNumber))
  .option('--output-range <BLACK:WHITE>', 'the numbers that the model gives for those', asArgument(parseRange));
program.commands.forEach(addCommonOptions);
addTf2onnxOptions(convert);

program
  .command('ui')
  .description('serve, to this machine alone, a page that converts models in the browser')
  .option('--port <N>', 'the port (default: any that is free)', asArgument(wholeNumber))
  .option('--json', 'print one JSON object on stdout')
  .action(action(async () => (await import('./ui.ts')).ui));

export async function main(): Promise<void> {
  const terminal = new Terminal({});
  watchStreams(terminal);
  // Such as Node's own failure to start `fetch`, which reaches no caller.
  process.on('uncaughtException', (thrown) => {
    report(thrown, terminal);
    process.exit();
  });
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.wrongCall;
    else report(error, terminal);
  }
}
