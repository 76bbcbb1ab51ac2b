// Takes memory in each way that C has. Every function keeps what it takes, unless it says
// otherwise.

#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MB = 1000000, MIB = 1 << 20 };

static void* volatile kept;
static void (*volatile release)(void*) = free;

__attribute__((constructor)) static void take_when_loaded(void) { kept = malloc(4 * MB); }

void by_malloc(void) { kept = malloc(5 * MB); }
void by_calloc(void) { kept = calloc(6, MB); }
void by_realloc(void) { kept = realloc(malloc(4 * MB), 7 * MB); }
void by_reallocarray(void) { kept = reallocarray(NULL, 8, MB); }
void by_aligned_alloc(void) { kept = aligned_alloc(64, 9 * MB); }
void by_memalign(void) { kept = memalign(64, 10 * MB); }
void by_valloc(void) { kept = valloc(11 * MB); }
int by_posix_memalign(void) { return posix_memalign((void**)&kept, 64, 12 * MB); }
void freed_through_a_pointer(void) { release(malloc(13 * MB)); }

// Returns the number of the first check that fails.
int behaves_as_ever(void) {
  volatile size_t huge = SIZE_MAX - 4096;
  for (int i = 0; i < 1000; ++i) {
    errno = EDOM;
    char* block = malloc(100);
    if (errno != EDOM || malloc_usable_size(block) < 100 || malloc_usable_size(block) > 128)
      return 1;
    strcpy(block, "text");
    if (malloc(huge) != NULL || errno != ENOMEM || calloc(huge, 8) != NULL) return 2;
    if (realloc(block, huge) != NULL || strcmp(block, "text") != 0) return 3;
    void* aligned = NULL;
    if (posix_memalign(&aligned, 3, 8) != EINVAL || aligned != NULL) return 4;
    errno = EDOM;
    free(block);
    free(NULL);
    if (errno != EDOM) return 5;
  }
  kept = malloc(5 * MB);
  return realloc(kept, huge) == NULL ? 0 : 6;
}

// The handler's size is in a bin of its own, whose cache the C library changes without a lock.
static void allocate_in_handler(int number) { (void)number, free(malloc(700)); }

void allocate_under_signals(void) {
  allocate_in_handler(0);
  signal(SIGALRM, allocate_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  for (int i = 0; i < 20000; ++i) free(malloc(100));
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

// No handler of pthread_atfork runs. Returns the child's status.
int allocate_in_bare_fork(void) {
  void* inherited = malloc(4 * MB);
  const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  free(inherited);
  free(malloc(4 * MB));
  if (child == 0) _exit(0);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// As an allocator of a library's own: one large reservation, which its threads fill later.
static char* arena;
static size_t arena_bytes = 1024 * MIB;
static size_t used;

void reserve(void) {
  arena = mmap(NULL, arena_bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void* fill(void* bytes) {
  memset(arena + used, 1, (size_t)bytes);
  used += (size_t)bytes;
  kept = malloc(4 * MB);
  return NULL;
}

// It goes on waiting until there is a byte to read.
static void* fill_and_wait(void* bytes) {
  char byte = 0;
  fill(bytes);
  if (write(STDOUT_FILENO, "filled\n", 7) < 0 || read(STDIN_FILENO, &byte, 1) < 0) abort();
  return NULL;
}

void fill_in_thread(int mebibytes) {
  pthread_t thread;
  pthread_create(&thread, NULL, fill_and_wait, (void*)((size_t)mebibytes * MIB));
  pthread_join(thread, NULL);
}

void give_back(int mebibytes) { madvise(arena, (size_t)mebibytes * MIB, MADV_DONTNEED); }
