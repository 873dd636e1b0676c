/** A value as a JavaScript literal in plain ASCII, which is also safe inside an HTML script element. */
export const quote = (value: unknown): string =>
  JSON.stringify(value).replace(/[^ -~]|</g, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
