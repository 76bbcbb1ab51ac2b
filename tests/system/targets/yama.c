/* Preloaded, it acts as kernel.yama.ptrace_scope=1 does for a process that isn't an ancestor: only
 * the one that a process has named may read it. $YAMA/PID holds that name. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kSetPtracer = 0x59616d61, kSeize = 0x4206 };

#define REAL(name) ((long (*)(long, long, long, long, long, long))dlsym(RTLD_NEXT, name))

static long number_in(const char* path, const char* key) {
  char line[256];
  long number = 0;
  FILE* file = fopen(path, "re");
  while (file && fgets(line, sizeof line, file))
    if (strncmp(line, key, strlen(key)) == 0) number = atol(line + strlen(key));
  if (file) fclose(file);
  return number;
}

static int refuses(long tid) {
  char path[4096];
  snprintf(path, sizeof path, "/proc/%ld/status", tid);
  const long pid = number_in(path, "Tgid:");
  snprintf(path, sizeof path, "%s/%ld", getenv("YAMA"), pid);
  const long named = number_in(path, "");
  errno = EPERM;
  return pid != 0 && pid != getpid() && named != getpid() && named != -1;
}

int prctl(int option, long a, long b, long c, long d) {
  if (option == kSetPtracer) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("YAMA"), getpid());
    FILE* file = fopen(path, "we");
    fprintf(file, "%ld\n", a);
    fclose(file);
  }
  return (int)REAL("prctl")(option, a, b, c, d, 0);
}

long process_vm_readv(int pid, long a, long b, long c, long d, long e) {
  return refuses(pid) ? -1 : REAL("process_vm_readv")(pid, a, b, c, d, e);
}

long ptrace(int request, int tid, long a, long b) {
  return request == kSeize && refuses(tid) ? -1 : REAL("ptrace")(request, tid, a, b, 0, 0);
}

int open(const char* path, int flags, int mode) {
  int tid = 0;
  const char* name = strrchr(path, '/');
  if (sscanf(path, "/proc/%d/", &tid) == 1 && strcmp(name, "/mem") == 0 && refuses(tid)) return -1;
  return (int)REAL("open")((long)path, flags, mode, 0, 0, 0);
}
