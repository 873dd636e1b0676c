export type Operand = never;
export type Lowering = never;
export type LowerContext = never;
