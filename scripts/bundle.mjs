// tsc builds the library, a module for each file. The command is bundled too, since Node takes longer to load
// those hundreds of modules than unspool takes to convert a small model.
import { build } from 'rolldown';

const isPackage = (id) => !/^[./]|^[A-Za-z]:/.test(id);

await build({
  input: { unspool: 'src/cli/main.ts' },
  external: isPackage,
  platform: 'node',
  output: { dir: 'dist/bin', cleanDir: true },
});
