/* Runs a script in an embedded interpreter. With LATE, it loads that library only after a while. */
#include <dlfcn.h>
#include <unistd.h>

int Py_BytesMain(int argc, char** argv);

int main(int argc, char** argv) {
#ifdef LATE
  usleep(200000);
  int (*run)(int, char**) = dlsym(dlopen(LATE, RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
  return run(argc, argv);
#else
  return Py_BytesMain(argc, argv);
#endif
}
