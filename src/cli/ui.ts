import type { AddressInfo } from 'node:net';
import { fail } from '../base/errors.ts';
import type { Invocation } from './invocation.ts';
import { LOOPBACK, servePage } from './serve.ts';

const LAST_PORT = 65535;

export async function ui({ flags: { port = 0 }, terminal }: Invocation<{ port?: number }>): Promise<void> {
  if (port > LAST_PORT) fail('usage', `the port must be at most ${LAST_PORT}, and is ${port}`);
  const server = await servePage(port);
  const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`;
  terminal.result({ url }, url);
  terminal.say('Open that in a browser. Press Ctrl+C to stop.');
}
