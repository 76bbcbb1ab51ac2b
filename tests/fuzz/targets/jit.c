// Built as a library for the variable, and as a program whose code is copied to where a JIT's is.

// GDB's JIT interface: a version, the entry that changed last, and the first entry.
void* __jit_debug_descriptor[3];  // NOLINT(bugprone-reserved-identifier)

int call_back(int (*function)(void)) { return function() + 1; }
