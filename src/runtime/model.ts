// The library's way to put the parts together. backend/module/script.ts writes the same choices into model.mjs.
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

function statefulOn(manifest: Manifest, engine: Engine): Stateful {
  const instance = new Instance(manifest, engine);
  if (manifest.cacheCells) return withCaches(instance);
  return manifest.stateCells ? withResidentState(instance) : withCopiedState(instance);
}

/** It takes and gives any state like the other inputs and outputs. */
export function createRunner(manifest: Manifest, engine: Engine): Runner {
  const { runner } = statefulOn(manifest, engine);
  return hasOpenRanks(manifest) ? withOpenRanks(manifest, runner) : runner;
}

export function createModel(manifest: Manifest, engine: Engine): Runner & { createStream?(): Stream } {
  if (!manifest.states) return createRunner(manifest, engine);
  const stateful = statefulOn(manifest, engine);
  return manifest.stream ? withStreams(manifest, stateful, COLLECTORS) : keepState(manifest, stateful);
}
