import { describeCases } from '../../support/cases.ts';

describeCases('pytorch');
