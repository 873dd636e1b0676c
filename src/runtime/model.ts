// The library's way to put the parts together. backend/module/script.ts writes the same choices into model.mjs.
import * as functions from '../base/strings/functions.ts';
import { type Engine, Instance } from './instance.ts';
import type { Manifest } from './manifest.ts';
import { hasOpenRanks, withOpenRanks } from './open-ranks.ts';
import type { Runner } from './runner.ts';
import { withCaches } from './state/caching.ts';
import { withCopiedState } from './state/copied.ts';
import { keepState } from './state/kept.ts';
import { withResidentState } from './state/resident.ts';
import type { Stateful } from './state/state.ts';
import { COLLECTORS } from './stream/collectors.ts';
import { type Stream, withStreams } from './stream/stream.ts';
import { withStrings } from './strings.ts';

function statefulOn(manifest: Manifest, engine: Engine): Stateful {
  const instance = new Instance(manifest, engine);
  if (manifest.cacheCells) return withCaches(instance);
  return manifest.stateCells ? withResidentState(instance) : withCopiedState(instance);
}

/** What `modelOn` makes, which takes and gives strings where the model does. */
export const withAnyStrings = ({ strings }: Manifest, engine: Engine, modelOn: (engine: Engine) => Runner): Runner =>
  strings ? withStrings(strings, functions, engine, modelOn) : modelOn(engine);

/** It takes and gives any state like the other inputs and outputs. */
export const createRunner = (manifest: Manifest, engine: Engine): Runner =>
  withAnyStrings(manifest, engine, (inner) => {
    const { runner } = statefulOn(manifest, inner);
    return hasOpenRanks(manifest) ? withOpenRanks(manifest, runner) : runner;
  });

export function createModel(manifest: Manifest, engine: Engine): Runner & { createStream?(): Stream } {
  if (!manifest.states) return createRunner(manifest, engine);
  if (manifest.stream) return withStreams(manifest, statefulOn(manifest, engine), COLLECTORS);
  return withAnyStrings(manifest, engine, (inner) => keepState(manifest, statefulOn(manifest, inner)));
}
