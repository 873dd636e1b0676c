// The C that makes a program a Node-API addon. Its one export gives the `Host` of runtime/load/addon.ts.
import { MAX_ARENA_BYTES } from '../../compile/memory/buffers.ts';
import type { CProgram } from '../c/emit.ts';
import { CALLBACK, NO_CALLBACK } from './callback.ts';
import { type Level, processorCheck } from './levels.ts';
import { NO_THREADS, THREAD_POOL } from './threads.ts';
import { UNIT_SETTINGS } from './units.ts';

/** The interface is stable, and so little of it is used that Node's headers need not be at hand. */
const NODE_API = `typedef struct Env *Env;
typedef struct Value *Value;
typedef struct Call *Call;
typedef Value Callback(Env, Call);
typedef void Finalizer(Env, void *data, void *hint);
int napi_add_finalizer(Env, Value, void *data, Finalizer *, void *hint, void *reference);
int napi_create_external_arraybuffer(Env, void *data, size_t bytes, Finalizer *, void *hint, Value *);
int napi_create_function(Env, const char *name, size_t length, Callback *, void *data, Value *);
int napi_create_int32(Env, int32_t, Value *);
int napi_create_object(Env, Value *);
int napi_detach_arraybuffer(Env, Value);
int napi_get_cb_info(Env, Call, size_t *count, Value *args, Value *self, void **data);
int napi_get_element(Env, Value, uint32_t index, Value *);
int napi_get_typedarray_info(Env, Value, int *type, size_t *length, void **data, Value *buffer, size_t *offset);
int napi_get_value_int32(Env, Value, int32_t *);
int napi_set_named_property(Env, Value, const char *name, Value);
int napi_throw_error(Env, const char *code, const char *message);`;

const HOST = `typedef struct {
  Pool pool;
  unsigned char *weights, *arena;
  size_t capacity;
  /* Whether JavaScript has a buffer over the arena as it now lies. */
  int lent;
  /* The caller's arrays, for the inputs whose addresses are negative. */
  void *borrowed[INPUTS + 1];
} Host;

#define LOCATE(address) ((int32_t)(address) < 0 ? host->borrowed[~(int32_t)(address)] : arena + (address))

#define HUGE_PAGE ((size_t)2 << 20)

static void *in_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  (void)bytes;
  return memory;
}

static void *allocate(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, bytes < HUGE_PAGE ? 64 : HUGE_PAGE, bytes + 1) ? NULL : in_huge_pages(memory, bytes);
}

/* The arena's pages are zero, and take no memory until a call uses them. Much of it serves only some branch or size. */
static void *remapped(void *arena, size_t before, size_t bytes) {
#ifdef MREMAP_MAYMOVE
  if (arena) return mremap(arena, before, bytes, MREMAP_MAYMOVE);
#endif
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (!arena || memory == MAP_FAILED) return memory;
  memcpy(memory, arena, before);
  munmap(arena, before);
  return memory;
}

/* Only a program that profiles itself reads the clock. */
__attribute__((unused)) static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static int extend(Host *host, size_t bytes) {
  if (bytes <= host->capacity) return 1;
  const size_t ample = host->capacity / 128 * 192;
  if (bytes < ample && ample <= MAX_ARENA_BYTES) bytes = ample;
  /* The system starts a mapping of whole huge pages at one. */
  const size_t whole = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
  if (bytes > HUGE_PAGE && whole <= MAX_ARENA_BYTES) bytes = whole;
  void *arena = remapped(host->arena, host->capacity, bytes);
  if (arena == MAP_FAILED) return 0;
  host->arena = in_huge_pages(arena, bytes);
  host->capacity = bytes;
  host->lent = 0;
  return 1;
}`;

const BINDINGS = `static Host *host_of(Env env, Call call) {
  void *host = NULL;
  napi_get_cb_info(env, call, NULL, NULL, NULL, &host);
  return host;
}

/* Undefined, which is the cheapest to return, unless the call failed or the arena has moved. */
static Value outcome(Env env, Host *host, int failure) {
  Value value = NULL;
  if (failure || !host->lent) napi_create_int32(env, failure, &value);
  return value;
}

static Value on_prepare(Env env, Call call) {
  Host *host = host_of(env, call);
  return outcome(env, host, prepare(host));
}

static Value on_run(Env env, Call call) {
  Host *host = host_of(env, call);
  KEEP_CALLBACK
  return outcome(env, host, run(host));
}

static Value on_borrow(Env env, Call call) {
  size_t count = 1;
  Value arrays, array;
  void *host;
  if (napi_get_cb_info(env, call, &count, &arrays, NULL, &host)) return NULL;
  for (int i = 0; i < INPUTS && !napi_get_element(env, arrays, i, &array); i++)
    napi_get_typedarray_info(env, array, NULL, NULL, &((Host *)host)->borrowed[i], NULL, NULL);
  return NULL;
}

/* The host frees an arena itself, since a finalizer would have to wait for the event loop. */
static void detach_argument(Env env, Call call) {
  size_t count = 1;
  Value buffer;
  if (!napi_get_cb_info(env, call, &count, &buffer, NULL, NULL) && count > 0) napi_detach_arraybuffer(env, buffer);
}

static Value on_detach(Env env, Call call) {
  detach_argument(env, call);
  return NULL;
}

static Value on_arena(Env env, Call call) {
  Host *host = host_of(env, call);
  Value buffer = NULL;
  if (host->lent) return NULL;
  detach_argument(env, call);
  host->lent = !napi_create_external_arraybuffer(env, host->arena, host->capacity, NULL, NULL, &buffer);
  return buffer;
}

static void release(Host *host) {
  stop_workers(&host->pool);
  free(host->weights);
  if (host->arena) munmap(host->arena, host->capacity);
  host->weights = host->arena = NULL;
}

static Value on_dispose(Env env, Call call) {
  detach_argument(env, call);
  release(host_of(env, call));
  return NULL;
}

static void free_host(Env env, void *given, void *hint) {
  Host *host = given;
  (void)env, (void)hint;
  release(host);
  free(host);
}

/* A macro, so that it can serve before the processor has been checked. */
#define REFUSE(message) return napi_throw_error(env, NULL, message), NULL

static void add_method(Env env, Value object, const char *name, Callback *callback, Host *host) {
  Value method;
  if (!napi_create_function(env, name, strlen(name), callback, host, &method)) napi_set_named_property(env, object, name, method);
}

/* Its argument is the number of the host's cores. */
static Value on_start(Env env, Call call) {
  Value instance, weights, given;
  size_t count = 1;
  int32_t cores = 1;
  if (!napi_get_cb_info(env, call, &count, &given, NULL, NULL)) napi_get_value_int32(env, given, &cores);
  const int threads = THREADS_CELL && cores < THREADS ? cores : THREADS;
  Host *host = allocate(sizeof(Host));
  if (!host) REFUSE("there is not enough memory");
  memset(host, 0, sizeof(Host));
  spawn_workers(&host->pool, threads);
  napi_create_object(env, &instance);
  napi_add_finalizer(env, instance, host, free_host, NULL, NULL);
  host->weights = allocate(WEIGHT_BYTES);
  if (!host->weights || !extend(host, HEADER_BYTES)) REFUSE("there is not enough memory");
  if (THREADS_CELL) memcpy(host->arena + 4 * THREADS_CELL, &threads, 4);
  if (napi_create_external_arraybuffer(env, host->weights, WEIGHT_BYTES, NULL, NULL, &weights))
    REFUSE("this runtime gives an addon no memory of its own");
  napi_set_named_property(env, instance, "weights", weights);
  add_method(env, instance, "detach", on_detach, host);
  add_method(env, instance, "prepare", on_prepare, host);
  add_method(env, instance, "run", on_run, host);
  add_method(env, instance, "borrow", on_borrow, host);
  add_method(env, instance, "arena", on_arena, host);
  add_method(env, instance, "dispose", on_dispose, host);
  return instance;
}

BASELINE __attribute__((visibility("default"))) Value napi_register_module_v1(Env env, Value exports) {
  CHECK_PROCESSOR(REFUSE)
  add_method(env, exports, ENTRY, on_start, NULL);
  return exports;
}`;

export interface AddonSettings {
  readonly level: Level;
  /** The most that there may be. */
  readonly threads: number;
  readonly threadsCell?: number;
  readonly inputs: number;
  readonly weightBytes: number;
  readonly headerBytes: number;
  readonly callsRuntime: boolean;
}

export function addonSource(
  { prelude, functions }: CProgram,
  { level, threads, threadsCell = 0, inputs, weightBytes, headerBytes, callsRuntime }: AddonSettings,
): string {
  const settings = `#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define THREADS ${threads}
#define THREADS_CELL ${threadsCell}
#define INPUTS ${inputs}
#define WEIGHT_BYTES ${weightBytes}
#define HEADER_BYTES ${headerBytes}
#define MAX_ARENA_BYTES ${MAX_ARENA_BYTES}`;
  const bindings = `#if UNIT == 0\n${processorCheck(level)}\n\n${BINDINGS}\n#endif`;
  const pool = threads > 1 ? THREAD_POOL : NO_THREADS;
  const callback = callsRuntime ? CALLBACK : NO_CALLBACK;
  return `${['#define _GNU_SOURCE', prelude, settings, UNIT_SETTINGS, NODE_API, pool, HOST, callback, functions, bindings].join('\n\n')}\n`;
}
