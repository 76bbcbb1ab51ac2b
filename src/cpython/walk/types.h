#pragma once

// What the walker is told, and what it finds.
// NOLINTBEGIN(modernize-*,readability-identifier-naming): C has no other way to say it

#include <stdint.h>

enum {
  TS_MAX_STATES = 4,     // interpreters that one thread is inside at once
  TS_MAX_FRAMES = 2100,  // enough for 1,024 Python frames with a shim under each
  TS_MAX_KERNEL_FRAMES = 64,
  TS_MAX_STACK_BYTES = 128 * 1024,
  TS_REGISTER_WORDS = 34,
  TS_MAX_PART_BYTES = 16 * 1024,
  TS_MAX_CODE_BYTES = 4 * TS_MAX_PART_BYTES,

  // A struct of the target is copied to a buffer whose last word stays zero. A field that a version
  // lacks has that word's offset, so it reads as zero without a branch.
  TS_ABSENT = 504,
};

#define TS_TYPE_SUBCLASS (1ULL << 31U)  // among the Py_TPFLAGS

// The members of Layout that the walker uses. FIELD is an offset in a struct that is copied whole.
// clang-format off
#define TS_LAYOUT_MEMBERS(FIELD, NUMBER) \
  NUMBER(runtime_interpreters) NUMBER(runtime_gil) NUMBER(runtime_gc) \
  NUMBER(interpreter_next) NUMBER(interpreter_id) NUMBER(interpreter_threads) \
  NUMBER(interpreter_gil) NUMBER(interpreter_gc) NUMBER(gc_collecting) NUMBER(gc_frame) \
  NUMBER(interpreter_stopper) NUMBER(gil_locked) NUMBER(gil_holder) \
  NUMBER(thread_size) FIELD(thread_next) FIELD(thread_interpreter) FIELD(thread_frame) \
  FIELD(thread_cframe) FIELD(thread_c_stack) FIELD(thread_pthread) FIELD(thread_chunk) \
  FIELD(thread_chunk_top) FIELD(thread_serial) FIELD(thread_raised) FIELD(thread_handled) \
  FIELD(thread_attachment) FIELD(thread_wants_gil) FIELD(thread_context_version) \
  NUMBER(thread_outermost_handled) NUMBER(cframe_frame) \
  FIELD(thread_executor) NUMBER(interpreter_executors) \
  NUMBER(handled_size) FIELD(handled_value) FIELD(handled_previous) NUMBER(handled_to_frame) \
  FIELD(chunk_previous) FIELD(chunk_size) FIELD(chunk_used_slots) NUMBER(chunk_data) \
  NUMBER(frame_size) FIELD(frame_previous) FIELD(frame_code) FIELD(frame_position) \
  FIELD(frame_owner) FIELD(frame_is_entry) FIELD(frame_bytecode_copy) \
  FIELD(frame_function) NUMBER(frame_locals) \
  NUMBER(owned_by_thread) NUMBER(owned_by_generator) NUMBER(first_shim_owner) \
  NUMBER(heap_frames) NUMBER(position_shift) NUMBER(reference_tags) NUMBER(starts_with_count) \
  NUMBER(code_size) FIELD(code_file) FIELD(code_name) FIELD(code_first_line) FIELD(code_lines) \
  FIELD(code_bytes) FIELD(code_bytecode_copies) FIELD(code_version) FIELD(code_local_slots) \
  FIELD(code_stack_slots) FIELD(code_frame_slots) FIELD(code_first_traceable) \
  NUMBER(code_basic_size) NUMBER(code_instructions) NUMBER(bytecode_copies_entries) \
  FIELD(object_type) FIELD(object_size) NUMBER(bytes_data) \
  NUMBER(type_name) NUMBER(type_basic_size) NUMBER(type_flags) \
  FIELD(string_length) FIELD(string_state) NUMBER(string_ascii_data) NUMBER(string_wide_data) \
  NUMBER(string_kind_bit) NUMBER(string_compact_bit) NUMBER(string_ascii_bit)
// clang-format on

#define TS_DECLARE_MEMBER(name) int32_t name;

// The CPython of one exec, and of all its forks.
struct ts_program {
  uint64_t runtime;
  TS_LAYOUT_MEMBERS(TS_DECLARE_MEMBER, TS_DECLARE_MEMBER)
};

enum ts_owner { TS_THREAD_OWNED, TS_GENERATOR_OWNED, TS_SHIM };

struct ts_frame {
  uint64_t address;
  uint64_t code;  // the key that identify_code gave; 0 for a shim
  int32_t unit;
  uint8_t owner;
  uint8_t entered_from_c;
};

// One thread state. Its frames follow those of the state before it, innermost first.
struct ts_state {
  uint64_t address;
  uint64_t serial;
  uint64_t pthread;
  uint64_t interpreter;
  uint64_t gil;
  uint64_t collecting_frame;
  uint64_t world_stopper;
  uint64_t c_frame;
  uint32_t interpreter_id;
  uint32_t context_version;
  uint32_t frame_count;
  uint8_t is_unsure;
  uint8_t is_truncated;
  uint8_t holds_gil;
  uint8_t wants_gil;
  uint8_t collector_is_running;
  uint8_t knows_exception;
  uint8_t handles_exception;
  uint8_t may_be_in_jit;
};

// A walker that runs in the target's thread sends records, which begin with one of these.
enum ts_record_kind { TS_EVENT, TS_CODE, TS_CAPTURE };

enum ts_part_index { TS_NAME, TS_FILE, TS_LINES, TS_BYTECODE, TS_PART_COUNT };

struct ts_part {
  uint64_t object;  // null for bytecode that lies within its code object
  uint64_t data;
  uint32_t size;
  uint8_t width;      // of a character; 0 if the object's header could not be read
  uint8_t is_copied;  // false if it is too long, or its page is not mapped in
};

// Sent the first time that a code object is sampled, because it may be gone a moment later.
struct ts_code {
  uint32_t kind;  // this and the next three are the includer's
  uint32_t pid;
  uint32_t parent_pid;
  uint64_t identity;
  uint64_t key;
  uint64_t address;
  uint64_t owner;  // as in code_owner.h
  int32_t first_line;
  int32_t first_traceable;
  struct ts_part parts[TS_PART_COUNT];
  char data[TS_MAX_CODE_BYTES];  // the copied parts, one after the other
};

// Sent just before the event that it belongs to.
struct ts_capture {
  uint32_t kind;
  uint32_t pid;
  uint32_t tid;
  uint32_t kernel_count;
  uint64_t time_ns;
  uint64_t registers[TS_REGISTER_WORDS];  // as ptrace orders them
  uint64_t kernel[TS_MAX_KERNEL_FRAMES];
  char stack[TS_MAX_STACK_BYTES];  // from the stack pointer up
};

// The thread states that a thread had when they were last searched for.
struct ts_bindings {
  uint64_t states[TS_MAX_STATES];
  uint64_t paid_at_ns;  // when the searches so far will have been paid for
  uint32_t count;
};

static inline uint64_t ts_mix(uint64_t hash, uint64_t value) {
  const uint64_t product = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  return product ^ (product >> 29U);
}

// NOLINTEND(modernize-*,readability-identifier-naming)
