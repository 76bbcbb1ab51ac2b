/* A JIT compiler for one kind of function: count the argument down to zero, and return a constant.
 */

#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <truestack/perfmap.h>

enum { kSlotBytes = 32, kMostThreads = 8 };

typedef int (*Compiled)(long turns);

static void emit(char* code, uint16_t constant) {
#ifdef __x86_64__
  const uint8_t bytes[] = {
      0x55, 0x48,     0x89,          0xe5,       /* push rbp; mov rbp, rsp */
      0x48, 0xff,     0xcf,          0x75, 0xfb, /* 1: dec rdi; jnz 1b */
      0xb8, constant, constant >> 8, 0,    0,    /* mov eax, constant */
      0x5d, 0xc3,                                /* pop rbp; ret */
  };
#else
  const uint32_t bytes[] = {
      0xa9bf7bfd,
      0x910003fd, /* stp x29, x30, [sp, -16]!; mov x29, sp */
      0xf1000400,
      0x54ffffe1,                 /* 1: subs x0, x0, 1; b.ne 1b */
      0x52800000 | constant << 5, /* mov w0, constant */
      0xa8c17bfd,
      0xd65f03c0, /* ldp x29, x30, [sp], 16; ret */
  };
#endif
  memcpy(code, bytes, sizeof bytes);
  __builtin___clear_cache(code, code + sizeof bytes);
}

static char* reserve(size_t slots) {
  return mmap(NULL, slots * kSlotBytes, PROT_READ | PROT_WRITE | PROT_EXEC,
              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

Compiled jit_compile(const char* name, uint16_t constant) {
  char* code = reserve(1);
  emit(code, constant);
  return truestack_perfmap_write(code, kSlotBytes, name) == 0 ? (Compiled)code : NULL;
}

static struct Worker {
  pthread_t thread;
  int number;
  int count;
  char* code;
  int failures;
} workers[kMostThreads];

static int finished;

/* Names have many lengths, and the map is now and then closed under the other threads. */
static void* work(void* argument) {
  struct Worker* worker = argument;
  for (int i = 0; i < worker->count; ++i) {
    char name[6000];
    char* code = worker->code + i * kSlotBytes;
    emit(code, i);
    snprintf(name, sizeof name, "jit:%d:%d:%*s;", worker->number, i, i % 1000 ? i % 50 : 5000, "");
    worker->failures += truestack_perfmap_write(code, kSlotBytes, name) != 0;
    if (i % 100 == 0) worker->failures += ((Compiled)code)(1) != i;
    if (i % 500 == 0) worker->failures += truestack_perfmap_close() != 0;
  }
  __atomic_add_fetch(&finished, 1, __ATOMIC_RELAXED);
  return NULL;
}

/* Starts a thread that compiles `count` functions. Returns where it puts them. */
char* jit_start(int number, int count) {
  workers[number] = (struct Worker){.number = number, .count = count, .code = reserve(count)};
  pthread_create(&workers[number].thread, NULL, work, &workers[number]);
  return workers[number].code;
}

int jit_finished(void) { return __atomic_load_n(&finished, __ATOMIC_RELAXED); }

/* Returns how many failures it had. */
int jit_join(int number) {
  pthread_join(workers[number].thread, NULL);
  return workers[number].failures;
}
