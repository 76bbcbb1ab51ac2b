// An extension with one function for each kind of stack that has to be unwound.
#include <Python.h>
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone)) static
#define NO_TAIL_CALL() __asm__ volatile("")
#define METHOD(name) static PyObject* py_##name(PyObject* module, PyObject* argument)

static volatile long sink;

KEPT void leaf(void) {
  for (int i = 0; i < 100000; ++i) sink += i;  // line of leaf
}

__attribute__((always_inline)) static inline void inlined(void) {
  leaf();  // line of inlined
  ++sink;
}

KEPT void middle(void) {
  inlined();  // line of middle
}

KEPT void forever(void) {
  for (;;) middle();
}

KEPT void doze(void) {
  volatile char room[200] = {1};
  while (room[0]) pause();
}

METHOD(spin) {
  middle();
  Py_RETURN_NONE;
}

METHOD(spin_released) {
  PyEval_SaveThread();
  forever();
  Py_RETURN_NONE;
}

METHOD(doze) {
  PyEval_SaveThread();
  doze();
  Py_RETURN_NONE;
}

KEPT PyObject* call_back(PyObject* function) {
  PyObject* result = PyObject_CallObject(function, NULL);
  NO_TAIL_CALL();
  return result;
}

METHOD(call) {
  PyObject* result = call_back(argument);
  NO_TAIL_CALL();
  return result;
}

static void* busy_thread(void* unused) {
  forever();
  return unused;
}

static void* idle_thread(void* unused) {
  doze();
  return unused;
}

METHOD(start_threads) {
  pthread_t thread;
  pthread_create(&thread, NULL, busy_thread, NULL);
  pthread_create(&thread, NULL, idle_thread, NULL);
  Py_RETURN_NONE;
}

METHOD(read_clock) {
  struct timespec now;
  for (;;) clock_gettime(CLOCK_MONOTONIC, &now);
}

// Does so little that the PLT stub has a good share of the time.
void nothing(void) { NO_TAIL_CALL(); }

METHOD(call_through_plt) {
  for (;;) nothing();
}

static void handler(int number) {
  for (;;) middle();
}

METHOD(be_interrupted) {
  signal(SIGALRM, handler);
  ualarm(1000, 0);
  for (;;) ++sink;
}

// Its table finds the frame by an expression.
KEPT void realigned(size_t size) {
  _Alignas(128) volatile char aligned[128];
  volatile char* grown = alloca(size);
  grown[0] = aligned[0] = 1;
  middle();
  sink += grown[0] + aligned[0];
}

METHOD(realign) {
  realigned(PyLong_AsSize_t(argument));
  Py_RETURN_NONE;
}

// Like OpenBLAS's kernels, it has no table and uses the frame pointer for something else.
void without_table(void (*function)(void));
#ifdef __x86_64__
__asm__(
    ".text; .type without_table, @function; without_table:"
    "push %rbp; xor %ebp, %ebp; 1: mov %rdi, %rbx; call *%rbx; mov %rbx, %rdi; jmp 1b;"
    ".size without_table, . - without_table");
#else
__asm__(
    ".text; .type without_table, %function; without_table:"
    "mov x29, 0; mov x19, x0; 1: blr x19; b 1b; .size without_table, . - without_table");
#endif

METHOD(lose_the_chain) {
  without_table(forever);
  Py_RETURN_NONE;
}

METHOD(run_generated) {
  void (*code)(void (*)(void)) = PyLong_AsVoidPtr(argument);
  code(middle);
  Py_RETURN_NONE;
}

#define ROW(name, arguments) {#name, py_##name, arguments}

static PyMethodDef methods[] = {
    ROW(spin, METH_NOARGS),
    ROW(spin_released, METH_NOARGS),
    ROW(doze, METH_NOARGS),
    ROW(call, METH_O),
    ROW(start_threads, METH_NOARGS),
    ROW(read_clock, METH_NOARGS),
    ROW(call_through_plt, METH_NOARGS),
    ROW(be_interrupted, METH_NOARGS),
    ROW(realign, METH_O),
    ROW(lose_the_chain, METH_NOARGS),
    ROW(run_generated, METH_O),
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "work", NULL, -1, methods};

PyMODINIT_FUNC PyInit_work(void) {
  PyObject* module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
