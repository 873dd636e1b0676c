// The types of `#build-id`, which scripts/build-id.mjs makes from the source.

export const BUILD_ID: string;
