// The edges of raising, as record/tensorflow/recurrences.py ran them in TensorFlow.
import { describeCases } from '../../support/cases.ts';

describeCases('recurrences');
