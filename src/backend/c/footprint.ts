/** The bytes that a C library takes, besides its code and its stack. */
export interface Footprint {
  readonly weights: number;
  /** Absent where it depends on the inputs' shapes. */
  readonly workspace?: number;
}

/** As the library's header tells its callers. */
export function footprintIn(header: string): Footprint {
  const [weights, workspace] = ['WEIGHTS', 'WORKSPACE'].map(
    (name) => new RegExp(`^#define \\w+_${name}_BYTES (\\d+)$`, 'm').exec(header)?.[1],
  );
  return { weights: Number(weights), workspace: workspace === undefined ? undefined : Number(workspace) };
}
