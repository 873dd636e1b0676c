// tf2onnx's command line, so that `unspool convert` can take the place of `python -m tf2onnx.convert`.
import { type Command, Option } from 'commander';
import { fail } from '../base/errors.ts';
import { PORTS, TENSORFLOW } from '../pipelines/flags/table.ts';
import type { LoadOptions } from '../pipelines/load.ts';
import { addFlags } from './arguments.ts';
import type { Invocation } from './invocation.ts';

/** The flags that name the model. They say nothing that its content does not. */
const MODEL_FLAGS = ['--saved-model', '--graphdef', '--input', '--checkpoint', '--keras', '--tflite', '--tfjs'];

/** The flags that do nothing here, or something else. */
const REMARKS: Readonly<Record<string, string>> = {
  '--large_model': 'writes the weights to a .data file beside the model, and not to a zip archive.',
  '--use-graph-names':
    'has no effect: the signature gives the names. Change them with --rename-inputs and --rename-outputs.',
  '--extra_opset <DOMAIN:N>':
    'has no effect: only standard operators are written, and those of --custom-ops at version 1.',
  '--load_op_libraries <FILES>': 'has no effect: TensorFlow is not loaded. Pass those operators on with --custom-ops.',
  '--target <TARGET>': 'has no effect. For a picky runtime, see --opset, --avoid-ops, --static and --int32.',
  '--continue_on_error': 'has no effect: all obstacles are listed at once, and a broken model is never written.',
  '--debug': 'has no effect. See --verbose and --trace.',
  '--output_frozen_graph <FILE>': 'has no effect: no frozen graph is made on the way.',
  '--fold_const': 'has no effect: constants are folded unless you give --no-optimize.',
};

export interface Tf2onnxFlags {
  readonly signature_def?: string;
  readonly large_model?: boolean;
}

export function addTf2onnxOptions(command: Command): void {
  const { int32: _, ...ports } = PORTS;
  addFlags(command.optionsGroup('As in tf2onnx:'), [...Object.values(ports), ...Object.values(TENSORFLOW)]);
  const synonyms = ['--signature_def <NAME>', ...MODEL_FLAGS.map((flag) => `${flag} <MODEL>`)];
  for (const flags of [...synonyms, ...Object.keys(REMARKS)]) command.addOption(new Option(flags).hideHelp());
  command.addHelpText(
    'after',
    "\ntf2onnx's other flags, such as --saved-model, are accepted too: see docs/tensorflow.md.",
  );
}

/** The model that the call names in either way, and what tf2onnx's flags say of how to read it. */
export function readTf2onnxFlags({ path, flags, terminal }: Invocation<Tf2onnxFlags>): [string, LoadOptions] {
  const given = (flag: string) => Reflect.get(flags, new Option(flag).attributeName());
  const paths: string[] = [path, ...MODEL_FLAGS.map(given)].filter((each) => each !== undefined);
  if (paths.length !== 1) {
    const hint = 'Name one: unspool convert MODEL -o OUT.onnx';
    fail('usage', paths.length === 0 ? 'no model is named' : 'more than one model is named', { hint });
  }
  for (const [flag, remark] of Object.entries(REMARKS))
    if (given(flag) !== undefined) terminal.say(`${flag.split(' ')[0]} ${remark}`, 'warning');
  return [paths[0], { signature: flags.signature ?? flags.signature_def }];
}
