// How an addon's threads share a kernel. The caller posts it and then claims parts like any worker, so a model runs
// all the same where workers are late, busy or could not start.

export const THREAD_POOL = `#include <pthread.h>
#include <stdatomic.h>

/* In place of a count of unclaimed parts, it stops the workers. */
#define STOPPED (-1)
/* Some tenths of a millisecond, which cover the gaps between the shared kernels of one call. */
#define SPINS_BEFORE_SLEEP 5000

typedef int Part(const uintptr_t *args, size_t part, size_t thread);

/* Some neighbouring parts. */
typedef struct {
  _Alignas(64) atomic_int next;
  int end;
} Range;

typedef struct {
  _Alignas(64) atomic_int unclaimed;
  Part *kernel;
  const uintptr_t *args;
  int spawned;
  Range ranges[THREADS];
  _Alignas(64) atomic_int unfinished;
  atomic_int failure;
  _Alignas(64) atomic_int sleepers;
  atomic_int started;
  pthread_mutex_t lock;
  pthread_cond_t posted;
  pthread_t workers[THREADS - 1];
} Pool;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/* A thread goes through its own range first. So it finds in its cache what it wrote in the last kernel, and what it
   fetched ahead in the last part. There is a part for each claim. */
static size_t next_part(Pool *pool, size_t thread) {
  for (;; thread = (thread + 1) % (size_t)(pool->spawned + 1)) {
    const int part = pool->ranges[thread].next++;
    if (part < pool->ranges[thread].end) return (size_t)part;
  }
}

/* The kernel is read only after a claim, which keeps the caller from posting anew. */
static void take_parts(Pool *pool, size_t thread) {
  for (int seen = pool->unclaimed; seen > 0;) {
    if (!atomic_compare_exchange_weak(&pool->unclaimed, &seen, seen - 1)) continue;
    const int failure = pool->kernel(pool->args, next_part(pool, thread), thread);
    if (failure) pool->failure = failure;
    pool->unfinished--;
    seen = pool->unclaimed;
  }
}

static void *work(void *given) {
  Pool *pool = given;
  const size_t thread = (size_t)++pool->started;
  while (pool->unclaimed != STOPPED) {
    take_parts(pool, thread);
    for (int spins = SPINS_BEFORE_SLEEP; spins > 0 && pool->unclaimed == 0; spins--) relax();
    if (pool->unclaimed != 0) continue;
    pthread_mutex_lock(&pool->lock);
    pool->sleepers++;
    if (pool->unclaimed == 0) pthread_cond_wait(&pool->posted, &pool->lock);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->lock);
  }
  return NULL;
}

static void announce(Pool *pool, int unclaimed) {
  pool->unclaimed = unclaimed;
  if (pool->sleepers == 0) return;
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->posted);
  pthread_mutex_unlock(&pool->lock);
}

static void spawn_workers(Pool *pool, int threads) {
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->posted, NULL);
  while (pool->spawned < threads - 1 && !pthread_create(&pool->workers[pool->spawned], NULL, work, pool)) pool->spawned++;
}

static void stop_workers(Pool *pool) {
  announce(pool, STOPPED);
  while (pool->spawned > 0) pthread_join(pool->workers[--pool->spawned], NULL);
}

__attribute__((unused)) static int run_parts(Pool *pool, Part *kernel, const uintptr_t *args, int parts) {
  if (parts == 1) return kernel(args, 0, 0);
  pool->kernel = kernel;
  pool->args = args;
  for (int i = 0, threads = pool->spawned + 1; i < threads; i++) {
    atomic_store_explicit(&pool->ranges[i].next, (parts * i + threads - 1) / threads, memory_order_relaxed);
    pool->ranges[i].end = (parts * (i + 1) + threads - 1) / threads;
  }
  pool->unfinished = parts;
  announce(pool, parts);
  take_parts(pool, 0);
  /* A worker that holds a part may be waiting for this very core. */
  for (unsigned spins = 0; pool->unfinished > 0; spins++) spins < SPINS_BEFORE_SLEEP ? relax() : (void)sched_yield();
  return pool->failure ? atomic_exchange(&pool->failure, 0) : 0;
}

#define share(host, ...) run_parts(&(host)->pool, __VA_ARGS__)`;

export const NO_THREADS = `typedef char Pool;
#define spawn_workers(pool, threads) (void)(pool)
#define stop_workers(pool) (void)(pool)`;
