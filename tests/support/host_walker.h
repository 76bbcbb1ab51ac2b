#pragma once

// The bpf engine's walker, compiled for an ordinary process.

#include "engines/bpf/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

// The caller defines these two.
int host_read(void* to, uint32_t size, uint64_t from);
void host_take_code(const struct ts_code* code);

const struct ts_event* host_walk(const struct ts_program* program, uint64_t thread_pointer,
                                 uint64_t stack_pointer);

// Makes the next walk a first one, for which no thread state or code is known.
void host_forget(void);

#ifdef __cplusplus
}
#endif
