// What all the calls of one import share.
import { Attributes } from '../common/attributes.ts';
import type { ImportSession, State } from '../common/session.ts';
import type { Arguments, KerasTensor } from './arguments.ts';
import type { LayerTree } from './layer.ts';
import type { Writer } from './spec.ts';

export interface Context {
  readonly session: ImportSession;
  readonly writer: Writer;
  /** Of the stateful layers, which may be called more than once. */
  readonly states: Map<LayerTree, readonly State[]>;
  /** Whether each layer that keeps statistics has been called to train. */
  readonly trained: Map<LayerTree, boolean>;
  /** What a call that does not name `training` inherits. */
  readonly phase: { training: boolean };
  /** Set where Keras takes a TimeDistributed's steps one by one, and we take them all as one batch. */
  readonly foldsSteps?: boolean;
}

/** A model is read as `predict` runs it. */
export const contextOf = (session: ImportSession, writer: Writer): Context => ({
  session,
  writer,
  states: new Map(),
  trained: new Map(),
  phase: { training: false },
});

/** The context within a call, which may name `training`. */
export function contextWithin(context: Context, { kwargs }: Arguments<KerasTensor>): Context {
  const { writer, phase } = context;
  const keywords = new Attributes([['training', kwargs.training]]);
  const said = keywords.bool('training', false);
  // To Keras 3, `training=None` ends the training that a call inherits.
  const isNamed = keywords.has('training') || (kwargs.training === null && phase.training && writer.since(3));
  if (!isNamed || (!said && !phase.training)) return context;
  if (!writer.since(3)) return { ...context, phase: { training: said } };
  // Before 3.16, `predict` overrides what a call says. From then on, it holds for every later layer too.
  if (writer.since(3, 16)) phase.training = said;
  return context;
}
