#pragma once

// What the kernel's side of the bpf engine, which is C, shares with ours.
// NOLINTBEGIN(modernize-*,readability-identifier-naming): C has no other way to say it

#include <stdint.h>

enum {
  TS_MAX_STATES = 4,     // interpreters that one thread is inside at once
  TS_MAX_FRAMES = 2100,  // enough for 1,024 Python frames with a shim under each
  TS_MAX_PART_BYTES = 16 * 1024,
  TS_MAX_CODE_BYTES = 4 * TS_MAX_PART_BYTES,
  TS_MAX_KERNEL_FRAMES = 64,
  TS_MAX_STACK_BYTES = 128 * 1024,
  TS_REGISTER_WORDS = 34,
  TS_SITES = 8,  // places at which a thread blocks, told apart by a hash of its registers

  // A struct of the target is copied to a buffer whose last word stays zero. A field that a version
  // lacks has that word's offset, so it reads as zero without a branch.
  TS_ABSENT = 504,
};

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
  NUMBER(handled_size) FIELD(handled_value) FIELD(handled_previous) NUMBER(handled_to_frame) \
  FIELD(chunk_previous) FIELD(chunk_size) FIELD(chunk_used_slots) NUMBER(chunk_data) \
  NUMBER(frame_size) FIELD(frame_previous) FIELD(frame_code) FIELD(frame_position) \
  FIELD(frame_owner) FIELD(frame_is_entry) FIELD(frame_bytecode_copy) \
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

// The CPython of one exec, and of all its forks. The key is its identity: the first half of the
// random bytes that the kernel gave that exec.
struct ts_program {
  uint64_t runtime;
  TS_LAYOUT_MEMBERS(TS_DECLARE_MEMBER, TS_DECLARE_MEMBER)
};

struct ts_control {
  uint64_t start_ns;  // nothing is sampled while this is 0
  uint64_t period_ns;
  uint64_t timer_ns;       // of CPU time between a thread's interrupts
  uint64_t code_epoch;     // a new one makes the kernel describe every code object again
  uint64_t wake_bytes;     // in the ring, at which we are woken early
  uint32_t pid_namespace;  // ours; 0 for the initial one
  uint32_t own_pid;
  uint32_t native;
};

enum ts_record_kind { TS_EVENT, TS_CODE, TS_CAPTURE };

enum ts_owner { TS_THREAD_OWNED, TS_GENERATOR_OWNED, TS_SHIM };

struct ts_frame {
  uint64_t address;
  uint64_t code;  // the key of an earlier ts_code; 0 for a shim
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
};

// A time off the CPUs. The start is 0 if it was before the thread's first event.
struct ts_absence {
  uint64_t left_ns;
  uint64_t woken_ns;
  uint64_t arrived_ns;  // 0 if there is no absence to tell of
};

// An event with neither only tells of an absence, a loss or a new thread.
enum ts_event_cause {
  TS_TICK = 1,     // the stack is a sample of time on a CPU
  TS_LEAVING = 2,  // the thread leaves its CPU, and the stack stands until the next event
};

struct ts_event {
  uint32_t kind;
  uint32_t cause;
  uint32_t pid;
  uint32_t tid;
  uint32_t parent_pid;
  uint32_t task_state;
  uint64_t identity;
  uint64_t time_ns;
  uint64_t sequence;
  uint64_t lost_ticks;
  uint64_t lost_to_ring;      // of those
  uint64_t leavings;          // since the last event
  struct ts_absence absence;  // that ended since the last event
  int64_t call;
  uint64_t call_arguments[4];
  char name[16];
  uint32_t is_walked;  // false while the program is not known to run Python
  uint32_t state_count;
  struct ts_state states[TS_MAX_STATES];  // innermost interpreter first
  struct ts_frame frames[TS_MAX_FRAMES];  // only the used ones are sent
};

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
  uint32_t kind;
  uint32_t pid;
  uint32_t parent_pid;
  uint64_t identity;
  uint64_t key;
  uint64_t address;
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
  uint64_t next_search_ns;
  uint32_t count;
};

struct ts_thread {
  uint64_t born_ns;  // with `execs`, tells it from an earlier owner of its tid
  uint64_t execs;
  uint64_t identity_at;
  uint64_t sequence;  // of its last event
  uint64_t switches;

  uint64_t left_ns;  // 0 while it is on a CPU
  uint64_t run_ns_at_leaving;
  uint64_t delay_ns_at_leaving;
  uint64_t is_absence_told;
  uint32_t site;                          // of its last leaving
  uint32_t longest_absence_ns[TS_SITES];  // of late
  int64_t walk_budget_ns;
  uint64_t budget_time_ns;

  uint64_t counted_until_ns;  // its time on a CPU up to here is in `unsampled_ns`
  uint64_t unsampled_ns;
  uint64_t rest_until_ns;

  uint64_t lost_ticks;  // these wait for an event that fits in the ring
  uint64_t lost_to_ring;
  uint64_t leavings;
  struct ts_absence absence;

  struct ts_bindings bindings;
};

static inline uint64_t ts_mix(uint64_t hash, uint64_t value) {
  const uint64_t product = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  return product ^ (product >> 29U);
}

// Time off the CPUs is counted in ticks, one at a random moment in each period.
static inline uint64_t ts_tick_time(const struct ts_control* control, uint64_t tick) {
  return control->start_ns + tick * control->period_ns +
         ts_mix(ts_mix(control->start_ns, tick), 0) % control->period_ns;
}

// The first tick at or after a moment.
static inline uint64_t ts_tick_from(const struct ts_control* control, uint64_t time_ns) {
  if (time_ns <= control->start_ns) return 0;
  const uint64_t tick = (time_ns - control->start_ns) / control->period_ns;
  return ts_tick_time(control, tick) < time_ns ? tick + 1 : tick;
}

// NOLINTEND(modernize-*,readability-identifier-naming)
