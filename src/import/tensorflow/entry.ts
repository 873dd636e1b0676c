// Converts a graph between its inputs and its outputs. Every TensorFlow format ends here.
import { getOrInsert } from '../../base/arrays.ts';
import { fail, UnspoolError } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { quoteAll, sameName, suggestNames } from '../../base/text.ts';
import * as dim from '../../dim/index.ts';
import { evaluateConstant } from '../../interp/constants.ts';
import { Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { erased, filterDims, type Type, tensorType } from '../../ir/types.ts';
import { Complex } from '../common/complex.ts';
import { hasEntry } from '../common/inputs.ts';
import type { ImportSession } from '../common/session.ts';
import { Blocked } from '../common/values.ts';
import type { Slot } from '../tf-ops/slots.ts';
import { dropAssertionsOutside, reportUncheckedAssertions } from './assertions.ts';
import { convert } from './convert.ts';
import { declaredType, hasUnknownRank, withQueueShapes } from './declared-types.ts';
import { cutPastDecoding, dequeuedEdges, readsOutside } from './discovery.ts';
import { type Body, firstResult, isVariable, keyOf, nodeAt, parseRef, type Ref, type TfNode } from './graph.ts';
import type { TensorFlowOptions } from './options.ts';
import { findOutputs } from './outputs.ts';
import { assignedIn, changesResource, fillsTable, outline, plan } from './plan.ts';
import { extractBody, type Program } from './program.ts';
import type { Resources } from './resources.ts';
import { Scope } from './scope.ts';
import { reportSeeds } from './seeds.ts';

/** An input or an output: what users call it, and the edge that it is. */
export interface Endpoint {
  readonly name: string;
  readonly ref: Ref;
  readonly type?: Type;
}

type Session = ImportSession<TensorFlowOptions>;

/** What a graph may do with a prediction, which is their first operand. */
const FOLLOWS_MODEL = /^(CTCBeamSearchDecoder|DrawBoundingBoxes|Encode(Jpeg|Png|Wav))/;

const endpointAt = (ref: Ref): Endpoint => ({ name: keyOf(ref), ref });

const refsOf = (endpoints: readonly Endpoint[]): Ref[] => endpoints.map(({ ref }) => ref);

export interface Signature {
  readonly inputs: readonly Endpoint[];
  readonly outputs: readonly Endpoint[];
}

export interface Source {
  readonly program: Program;
  readonly resources: Resources;
  readonly signature?: Signature;
  /** The nodes that restore variables and fill tables, in the order that they run. */
  readonly initializers?: readonly string[];
  readonly losses?: readonly string[];
}

/** Converts part of the graph on the side, to see what comes of it. What cannot be converted is passed over. */
function convertAside({ program, resources }: Source, outer: Session, results: readonly Ref[], targets: string[]) {
  const session = outer.trial<TensorFlowOptions>({});
  const placeholder = (node: TfNode) =>
    session.input({ name: node.name }, declaredType(node, 0, hasUnknownRank(node, program, false)));
  const scope = new Scope({ session, resources, convert, placeholder });
  return { results: scope.run(extractBody(program.graph, [], results, targets), []), variables: scope.variables };
}

/** Which variable takes which tensor of the checkpoint is for the graph's own restoring operators to say. */
function initialize(source: Source, session: Session): void {
  const tables = [...source.program.graph.values()].filter(
    (node) => fillsTable(node) && !/Insert|Remove/.test(node.op),
  );
  const given = source.initializers ?? [];
  for (const targets of [...given.map((name) => [name]), source.signature ? [] : tables.map(({ name }) => name)]) {
    for (const [variable, value] of convertAside(source, session, [], targets).variables)
      variable.saved = evaluateConstant(value) ?? variable.saved;
  }
}

function endpointNamed({ program: { graph } }: Source, name: string, known: readonly Endpoint[] = []): Endpoint {
  const ref = parseRef(name);
  const listed = known.find((endpoint) => endpoint.name === name);
  if (listed) return listed;
  if (graph.has(ref.node)) return { type: known.find((other) => keyOf(other.ref) === keyOf(ref))?.type, name, ref };
  const hint = suggestNames(ref.node, [...known.map((endpoint) => endpoint.name), ...graph.keys()]);
  return fail('unknown-name', `the graph has no node '${ref.node}'`, { hint });
}

/** The type of an edge that becomes an input. The nodes before it know best, where they can be converted. */
function typeAt(source: Source, { name, ref }: Endpoint, session: Session): Type {
  const hasShape = hasEntry(session.options.shapes, name);
  const node = nodeAt(source.program.graph, ref.node);
  const declared = () =>
    declaredType(
      withQueueShapes(source.program.graph, node),
      ref.index,
      hasUnknownRank(node, source.program, hasShape),
    );
  if (node.op.startsWith('Placeholder'))
    return ref.index === 0 ? declared() : fail('unknown-name', `there is no result '${name}': the node has only one`);
  let inferred: Slot;
  try {
    [inferred] = convertAside(source, session, [ref], []).results;
  } catch (error) {
    if (!(error instanceof UnspoolError)) throw error;
  }
  const type = inferred instanceof Value ? erased(inferred.type) : declared();
  if (hasShape) return tensorType(type.dtype, undefined);
  return filterDims(type, (extent) => typeof extent === 'number', dim.fresh);
}

function chooseOutputs(source: Source, session: Session): readonly Endpoint[] {
  const { signature, program, losses = [] } = source;
  const given =
    session.options.outputs?.map((name) => endpointNamed(source, name, signature?.outputs)) ?? signature?.outputs;
  if (given) return given;
  const found = findOutputs(program.graph, losses).map(endpointAt);
  if (found.length === 0)
    fail('invalid-model', 'the graph has no outputs', { hint: `Name them with ${option('outputs')}.` });
  session.notify(
    'outputs-chosen',
    `the outputs are taken to be ${quoteAll(found.map(({ name }) => name))}. Choose others with ${option('outputs')}.`,
  );
  return found;
}

/** The edges to cut at: those that the user names, placeholders that are given a value or shape, and the signature's or queues'. */
function chooseFeeds(source: Source, { options }: Session): { named: Endpoint[]; all: Endpoint[] } {
  const { signature, program } = source;
  const inputNamed = (name: string) => endpointNamed(source, name, signature?.inputs);
  const named = options.inputs?.map(inputNamed) ?? signature?.inputs ?? [];
  const isOptional = (name: string) => program.graph.get(parseRef(name).node)?.op === 'PlaceholderWithDefault';
  const isUnknown = (name: string) => !signature?.inputs.some((input) => sameName(input.name, name));
  const described = [
    ...Object.keys(options.pins ?? {}).filter((name) =>
      program.graph.get(parseRef(name).node)?.op.startsWith('Placeholder'),
    ),
    ...[...Object.keys(options.shapes ?? {}), ...(options.ignoreDefaults ?? [])].filter(isOptional),
  ]
    .filter(isUnknown)
    .map(parseRef)
    .map(endpointAt);
  const distinct = (endpoints: readonly Endpoint[]) =>
    endpoints.filter(({ ref }, i) => endpoints.findIndex((other) => keyOf(other.ref) === keyOf(ref)) === i);
  for (const name of [...(options.useDefaults ?? []), ...(options.ignoreDefaults ?? [])]) {
    if (!isOptional(inputNamed(name).ref.node)) fail('unknown-name', `'${name}' is not a PlaceholderWithDefault`);
  }
  const defaulted = new Set(options.useDefaults?.map((name) => inputNamed(name).ref.node));
  const kept = (endpoints: readonly Endpoint[]) => distinct(endpoints).filter(({ ref }) => !defaulted.has(ref.node));
  const others = signature?.inputs ?? dequeuedEdges(program.graph).map(endpointAt);
  return { named: kept([...named, ...described]), all: kept([...named, ...described, ...others]) };
}

/** Tells the session of the variables that the body assigns, and gives what to call when it has run. */
function declareState(body: Body, scope: Scope): () => void {
  const { session, resources } = scope.environment;
  const nodes = assignedIn(body).map((origin) => nodeAt(body.graph, origin.node));
  const variables = new Set(nodes.filter(isVariable).map((node) => resources.variable(node)));
  const states = [...variables].flatMap((variable) => {
    const initial = variable.initial();
    return initial ? [{ variable, state: session.state(variable.name, initial) }] : [];
  });
  for (const { variable, state } of states) scope.variables.set(variable, state.read);
  return () => {
    for (const { variable, state } of states) state.final = scope.read(variable);
  };
}

function outputValue({ name }: Endpoint, slot: Slot): Value | Blocked | undefined {
  if (slot instanceof Value || slot instanceof Blocked || !slot) return slot;
  const hint =
    slot instanceof Complex ? `End the graph at its real and imaginary parts, with ${option('outputs')}.` : undefined;
  return fail('unsupported', `the output '${name}' is ${slot instanceof Complex ? 'complex' : 'a handle'}`, { hint });
}

function bodyBetween({ program: { graph }, resources }: Source, feeds: readonly Ref[], results: readonly Ref[]): Body {
  dropAssertionsOutside(graph, feeds, results);
  const body = extractBody(graph, feeds, results, []);
  return resources.unfreeze(graph, assignedIn(body)) ? extractBody(graph, feeds, results, []) : body;
}

export function importGraph(source: Source, session: Session): Model {
  const { program, resources } = source;
  initialize(source, session);
  const outputs = chooseOutputs(source, session);
  const { named, all: feeds } = chooseFeeds(source, session);
  const body = bodyBetween(source, refsOf(feeds), refsOf(outputs));
  const needed = plan(body, outputs.keys()).params;
  const args = feeds.map((feed, i) =>
    i < named.length || needed.has(i)
      ? session.input({ name: feed.name }, feed.type ?? typeAt(source, feed, session))
      : undefined,
  );

  const found = new Map<string, Value>();
  const placeholder = (node: TfNode) => {
    const name = keyOf(firstResult(node.name));
    const type = () => declaredType(node, 0, hasUnknownRank(node, program, hasEntry(session.options.shapes, name)));
    return getOrInsert(found, name, () => session.input({ name }, type()));
  };
  const advice = (node: TfNode) => {
    if (FOLLOWS_MODEL.test(node.op) && program.graph.has(node.name))
      return `End the graph before it, and take that step yourself: ${option('outputs', node.inputs.slice(0, 1).map(keyOf))}`;
    const cut = readsOutside(node) ? cutPastDecoding(body) : [];
    return cut.length > 0
      ? `Decode the data yourself, and start the graph after that: ${option('inputs', cut)}`
      : undefined;
  };
  const scope = new Scope({ session, resources, convert, placeholder, advice });
  const finishState = declareState(body, scope);
  const results = scope
    .run(body, args)
    .map((slot, i) =>
      session.node({ name: outputs[i].ref.node, op: nodeAt(program.graph, outputs[i].ref.node).op }, session.b, () =>
        scope.dereference(slot),
      ),
    );
  finishState();

  const dequeued = source.signature ? [] : feeds.filter((_, i) => i >= named.length && args[i]).map(({ name }) => name);
  const taken = [...dequeued, ...[...found].filter(([, value]) => !value.constant).map(([name]) => name)];
  if (taken.length > 0)
    session.notify(
      'inputs-chosen',
      source.signature || session.options.inputs
        ? `the outputs also need ${quoteAll(taken)}, so these are inputs too.`
        : `the inputs are taken to be ${quoteAll(taken)}. Choose others with ${option('inputs')}.`,
    );
  const isWhole = results.every((slot) => slot instanceof Value) && !outline(body).effects.some(changesResource);
  if (isWhole && !session.options.keepBlocked) reportUncheckedAssertions(session);
  const model = session.finish(() =>
    outputs.map((output, i) => ({ name: output.name, value: outputValue(output, results[i]) })),
  );
  reportSeeds(model, session);
  return model;
}
