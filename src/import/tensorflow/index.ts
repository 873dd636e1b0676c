export { importGraphDef } from './formats/graphdef.ts';
export { importCheckpoint, importSavedModel } from './formats/meta-graph.ts';
export { importTfjsGraph } from './formats/tfjs.ts';
