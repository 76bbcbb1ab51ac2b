/* Times a perf map writer, from threads of its own. */

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* CPython's takes an unsigned int for the size, which is passed in the same register. */
typedef int (*Writer)(const void* code, size_t size, const char* name);

static Writer writer;
static long entries;

static void* work(void* failures) {
  for (long i = 0; i < entries; ++i) {
    const void* code = (const void*)(uintptr_t)(0x7f3529fc0000 + 64 * i);
    if (writer(code, 64, "py::Request.handle:/srv/app/handlers.py") != 0) ++*(long*)failures;
  }
  return NULL;
}

/* Nanoseconds for each entry, or -1 if a write failed. */
double time_writer(Writer chosen, int thread_count, long total) {
  pthread_t threads[thread_count];
  long failures[thread_count];
  struct timespec start;
  struct timespec end;
  int failed = 0;
  writer = chosen;
  entries = total / thread_count;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < thread_count; ++i) {
    failures[i] = 0;
    pthread_create(&threads[i], NULL, work, &failures[i]);
  }
  for (int i = 0; i < thread_count; ++i) {
    pthread_join(threads[i], NULL);
    failed |= failures[i] != 0;
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  return failed ? -1 : (1e9 * (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec)) / total;
}
