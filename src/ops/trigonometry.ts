import { unary } from './elementwise-table.ts';

export const Sin = unary('Sin', { float: Math.sin });
export const Cos = unary('Cos', { float: Math.cos });
export const Tan = unary('Tan', { float: Math.tan });
export const Asin = unary('Asin', { float: Math.asin });
export const Acos = unary('Acos', { float: Math.acos });
export const Atan = unary('Atan', { float: Math.atan });
export const Sinh = unary('Sinh', { float: Math.sinh });
export const Cosh = unary('Cosh', { float: Math.cosh });
export const Asinh = unary('Asinh', { float: Math.asinh });
export const Acosh = unary('Acosh', { float: Math.acosh });
export const Atanh = unary('Atanh', { float: Math.atanh });
