// Declares the commands. Each is loaded only when it runs, so that --help and --version are quick.
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { addCommonOptions, amount, type CommonFlags, commaList, repeated, wholeNumber } from './arguments.ts';
import { addDataOptions } from './data/options.ts';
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

const withOnnxOptions = (writer: Command) =>
  writer
    .option('--opset <N>', 'from 8 on (default: 18, or that of an ONNX model at 13 or later)', wholeNumber)
    .addOption(new Option('--rnn <FORM>', 'how to write recurrences').choices(['fused', 'scan', 'loop', 'unroll']))
    .option('--avoid-ops <A,B>', 'write those operators in terms of others, or fail', commaList)
    .option('--standard-ops', "write onnxruntime's own operators in terms of standard ones")
    .option('--static', 'fail if a dynamic shape is left')
    .option('--int32', 'write int64 inputs and outputs as int32')
    .option('--no-optimize', 'do only what a legal file needs');

const addQuantizeOptions = (maker: Command) =>
  maker
    .optionsGroup('Quantising:')
    .addOption(
      new Option(
        '--quantize <TYPE>',
        'round the weights, and under int8 the activations too, and report the error',
      ).choices(['int8', 'int4', 'float16']),
    )
    .option('--calibrate <FILE.npz>', "real inputs, or a folder of them, for the activations' ranges and the error")
    .option(
      '--max-error <X>',
      "keep enough layers in floats that no output's relative error is above X, or fail",
      amount,
    );

const inputOption = () =>
  new Option(
    '--input <NAME=FILE.npy>',
    'an input, as .npy, .npz, WAV, PNG, JPEG, CSV or JSON; the only input needs no name (repeatable)',
  ).argParser(repeated);
const storeWeightsOption = () =>
  new Option('--store-weights <TYPE>', 'round the large weights, for a smaller download').choices(['float16', 'int8']);
const precisionOption = () =>
  new Option('--precision <TYPE>', 'let products round their operands, and report the error').choices([
    'float32',
    'bfloat16',
    'float16',
  ]);
const threadsOption = () =>
  new Option('--threads <N>', 'share large kernels among that many threads; auto is one for each core').argParser(
    (text) => (text === 'auto' ? text : wholeNumber(text)),
  );
const formatOption = (help: string) => new Option('--to <FORMAT>', help).choices(['onnx', 'tflite']);
const microOption = () => new Option('--micro', 'for TFLite: keep to what TensorFlow Lite Micro runs');
const engineOption = (...engines: string[]) =>
  new Option('--engine <ENGINE>', 'what runs it').choices(engines).default('wasm');

// tf2onnx's users name the model with a flag.
const convert = withOnnxOptions(
  command('convert', 'write a model as simplified, standard ONNX, or as TFLite', '[MODEL]'),
)
  .requiredOption('-o, --output <OUT.onnx>', 'the file to write; a name that ends in .tflite gets TFLite')
  .addOption(formatOption('the format, whatever the name ends in'))
  .addOption(microOption())
  .option('--inputs-as-nhwc <A,B>', 'take these inputs with their channels last', commaList)
  .option('--outputs-as-nhwc <C,D>', 'give these outputs with their channels last', commaList)
  .option('--external-data', 'put the weights in OUT.onnx.data, as happens anyway above 2 GB')
  .option('--verify', 'check the file on seeded inputs, and write it only if it passes')
  .action(action(async () => (await import('./convert.ts')).convert));

command('compile', 'write a standalone module that runs a model')
  .requiredOption('-o, --output <DIR>', 'the folder to write')
  .addOption(
    new Option('--target <TARGET>', 'what to compile to').choices(['wasm', 'native', 'webgpu', 'c']).default('wasm'),
  )
  .addOption(threadsOption())
  .option('--relaxed-simd', 'use relaxed SIMD in the engines that have it (the default)')
  .option('--no-relaxed-simd', 'leave out model.relaxed.wasm, so that every engine gives the same bits')
  .addOption(precisionOption())
  .addOption(storeWeightsOption())
  .option('--worklet', 'with --stream and --sample-rate, also write an AudioWorklet processor, and createNode')
  .option('--int32', 'take and give int32 in place of int64')
  .option('--rename-inputs <A,B>', 'a new name for each input, in order', commaList)
  .option('--rename-outputs <C,D>', 'a new name for each output, in order', commaList)
  .option('--inputs-as-nchw <A,B>', 'take these NHWC inputs as NCHW', commaList)
  .option('--outputs-as-nchw <C,D>', 'give these NHWC outputs as NCHW', commaList)
  .option('--single-file', 'put everything inside model.mjs')
  .option('--prefix <NAME>', 'for C: what its names start with (default: model)')
  .option(
    '--cpu <KIND>',
    'for C: generic (the default), scalar, neon, avx2 or avx512; for native: a level, such as x86-64-v3',
  )
  .option('--external-weights', 'for C: put the weights in model.bin, and not in model.c')
  .option('--capacity <N>', "for C: the positions that a stream's growing state can hold", wholeNumber)
  .option('--max-steps <N>', 'make a loop fail in place of taking more steps', wholeNumber)
  .action(action(async () => (await import('./compile.ts')).compile));

command('run', 'run a model')
  .addOption(inputOption())
  .option('-o, --output <OUT.npz>', 'write the outputs there, as .npz, .npy, .wav, .png, .jpg, .csv or .json')
  .addOption(engineOption('wasm', 'native', 'webgpu', 'reference'))
  .addOption(threadsOption())
  .addOption(precisionOption())
  .option('--max-steps <N>', 'make a loop fail in place of taking more steps', wholeNumber)
  .action(action(async () => (await import('./run.ts')).run));

command('view', 'draw a model, as one self-contained page or as SVG')
  .requiredOption('-o, --output <PAGE.html>', 'the file to write; a name that ends in .svg gets a picture')
  .option('--no-optimize', 'draw the model only as it was imported')
  .action(action(async () => (await import('./view.ts')).view));

withOnnxOptions(command('inspect', "show a model's inputs, outputs, operators and cost, and all that would block it"))
  .addOption(
    new Option('--emit <IR>', 'print the graph, or the kernels, in place of the summary').choices(['graph', 'loops']),
  )
  .action(action(async () => (await import('./inspect.ts')).inspect));

withOnnxOptions(command('verify', 'compare a model with each form that unspool makes of it, or with another'))
  .addOption(formatOption('the format to write and read back (default: onnx)'))
  .addOption(microOption())
  .argument('[OTHER]', 'a second model, in any format; either may be a compiled folder')
  .addOption(inputOption())
  .option('--expect <NAME=FILE.npy>', 'what the original framework gave, or FILE.npz (repeatable)', repeated)
  .option('--samples <N>', 'how many seeded runs to make (default: 3, or 2 with no dynamic size)', wholeNumber)
  .option('--seed <N>', 'for the seeded inputs', wholeNumber)
  .option('--rtol <X>', 'the relative tolerance (default: 1e-4)', amount)
  .option('--atol <X>', "the absolute tolerance (default: rtol times the output's median magnitude)", amount)
  .addOption(
    new Option('--engine <ENGINE>', 'what to compile it for (default: wasm)').choices(['wasm', 'native', 'webgpu']),
  )
  .addOption(storeWeightsOption())
  .addOption(threadsOption())
  .option('--save <OUT.onnx>', 'on a mismatch, write a small model that shows it, and its inputs')
  .action(action(async () => (await import('./verify.ts')).verify));

command('bench', 'time a model, with a profile by source node')
  .addOption(inputOption())
  .addOption(engineOption('wasm', 'native', 'webgpu', 'reference'))
  .addOption(threadsOption())
  .addOption(precisionOption())
  .option('--relaxed-simd', 'use relaxed SIMD in the engines that have it (the default)')
  .option('--no-relaxed-simd', 'time plain WebAssembly, though the engine has relaxed SIMD')
  .option('--seconds <X>', 'how long to measure for (default: 1)', amount)
  .option('--seed <N>', 'for the seeded inputs', wholeNumber)
  .option('--no-profile', 'leave out the time by source node')
  .action(action(async () => (await import('./bench.ts')).bench));

const QUANTIZING = ['convert', 'compile', 'run', 'verify', 'bench'];

for (const maker of program.commands.filter((each) => QUANTIZING.includes(each.name())))
  addDataOptions(addQuantizeOptions(maker));
program.commands.forEach(addCommonOptions);
addTf2onnxOptions(convert);

program
  .command('ui')
  .description('serve, to this machine alone, a page that converts models in the browser')
  .option('--port <N>', 'the port (default: any that is free)', wholeNumber)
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
