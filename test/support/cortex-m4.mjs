// Runs a C library of one input and one output on an emulated Cortex-M4, and measures it.
import { execFileSync, spawnSync } from 'node:child_process';
import { isInstalled, WARNINGS, writeAll } from './c-driver.mjs';

export const hasCortexM4 = () => ['arm-none-eabi-gcc', 'qemu-system-arm'].every(isInstalled);

export const CORTEX_M4 = ['-mcpu=cortex-m4', '-mthumb', '-mfloat-abi=hard', '-mfpu=fpv4-sp-d16'];

/** The board's timer runs at 25 MHz, and under `-icount shift=0` an instruction takes a nanosecond. */
const INSTRUCTIONS_PER_TICK = 40;

const LINKER_SCRIPT = `ENTRY(start)
SECTIONS {
  .text 0 : { KEEP(*(.vectors)) *(.text* .rodata* .ARM.exidx*) }
  .data 0x20000000 : { *(.data*) }
  .bss : { *(.bss*) }
}`;

/** It prints numbers in hexadecimal through semihosting: the status, the ticks, the stack's depth, and the output's bytes. */
const firmware = ({ input, output, feed, outputBytes }) => `#include "model.h"
#define STACK_TOP 0x20100000
#define STACK_WORDS 2048
#define REGISTER(address) (*(volatile uint32_t *)(address))

static unsigned char workspace[MODEL_WORKSPACE_BYTES];
static _Alignas(8) unsigned char feed[] = {${new Uint8Array(feed.data.buffer, feed.data.byteOffset, feed.data.byteLength)}};

static void host(int call, const void *argument) {
  register int r0 __asm__("r0") = call;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(uint32_t value) {
  char text[10] = {[8] = ' '};
  for (int i = 0; i < 8; i++) text[i] = "0123456789abcdef"[value >> (28 - 4 * i) & 15];
  host(4, text);
}

static __attribute__((noinline)) void measure(void) {
  volatile uint32_t *stack = (uint32_t *)STACK_TOP - STACK_WORDS;
  for (int i = 0; i < STACK_WORDS - 48; i++) stack[i] = 0xdeadbeef;
  model_context context = {.workspace = workspace, .workspace_bytes = sizeof workspace};
  const model_inputs inputs = {.${input} = {(const void *)feed, {${feed.dims}}}};
  model_outputs outputs;
  REGISTER(0xe000e014) = 0xffffff;
  REGISTER(0xe000e018) = 0;
  REGISTER(0xe000e010) = 5;
  const model_status status = model_run(&context, &inputs, &outputs);
  const uint32_t ticks = 0xffffff - REGISTER(0xe000e018);
  int unused = 0;
  while (stack[unused] == 0xdeadbeef) unused++;
  print(status);
  print(ticks);
  print(4 * (STACK_WORDS - unused));
  for (int i = 0; status == MODEL_OK && i < ${outputBytes}; i++) print(((const unsigned char *)outputs.${output}.data)[i]);
}

void start(void) {
  REGISTER(0xe000ed88) = 0xf << 20; /* The floating-point unit starts off. */
  measure();
  host(0x18, (const void *)0x20026);
}

__attribute__((section(".vectors"), used)) static const struct { uint32_t stack; void (*reset)(void); } VECTORS = {STACK_TOP, start};
`;

/** `input` and `output` are the members of the library's structs. RAM counts the input, the workspace and the stack. */
export function runOnCortexM4(files, folder, call, options = ['-Os']) {
  writeAll(folder, [...files, ['firmware.c', firmware(call)], ['firmware.ld', LINKER_SCRIPT]]);
  const tool = (name, ...args) => execFileSync(`arm-none-eabi-${name}`, args, { cwd: folder, encoding: 'utf8' });
  const linking = ['-nostartfiles', '--specs=nano.specs', '-ffunction-sections', '-Wl,--gc-sections', '-Tfirmware.ld'];
  tool('gcc', ...WARNINGS, ...CORTEX_M4, ...options, ...linking, 'firmware.c', 'model.c', '-o', 'firmware', '-lm');
  const [text, data, bss] = tool('size', 'firmware').split('\n')[1].trim().split(/\s+/).map(Number);
  const board = '-M mps2-an386 -icount shift=0 -display none -nic none -semihosting -kernel firmware'.split(' ');
  const { stderr } = spawnSync('qemu-system-arm', board, { cwd: folder, encoding: 'utf8', timeout: 60_000 });
  const [status, ticks, stack, ...bytes] = stderr.match(/\b[\da-f]{8} /g).map((word) => Number.parseInt(word, 16));
  return {
    status,
    bytes: Uint8Array.from(bytes),
    instructions: ticks * INSTRUCTIONS_PER_TICK,
    flash: text + data,
    ram: data + bss + stack,
  };
}
