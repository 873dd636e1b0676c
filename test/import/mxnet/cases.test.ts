import { describeCases } from '../../support/cases.ts';

describeCases('mxnet');
