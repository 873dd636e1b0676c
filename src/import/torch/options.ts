export interface TorchOptions {
  /** The element types of a TorchScript model's inputs, by name, such as 'int64'. A script does not say them. */
  readonly types?: Readonly<Record<string, string>>;
}
