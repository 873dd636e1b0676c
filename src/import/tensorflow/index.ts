export { importGraphDef } from './graphdef.ts';
export { importCheckpoint, importSavedModel } from './meta-graph.ts';
export { importTfjsGraph } from './tfjs.ts';
