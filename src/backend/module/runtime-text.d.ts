// The types of `#runtime-text`, which scripts/runtime-text.mjs makes from src/runtime.

/** A top-level declaration of the runtime, minified. */
export interface Declaration {
  /** The short name that `code` declares. */
  readonly name: string;
  readonly code: string;
  /** The other declarations that it names. */
  readonly uses: readonly string[];
}

/** By their names in the source, in the order in which they must run. */
export const DECLARATIONS: Readonly<Record<string, Declaration>>;
