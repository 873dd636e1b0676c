#!/usr/bin/env node
import { CommanderError } from 'commander';
import { EXIT, program } from './program.ts';

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error.exitCode === 0 ? 0 : EXIT.wrongCall;
}
