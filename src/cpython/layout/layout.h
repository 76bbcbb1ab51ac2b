#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>

#include "cpython/walk/types.h"
#include "os/memory/memory.h"

namespace truestack {

struct PythonVersion {
  static constexpr uint32_t kReleaseCandidate = 0xC;

  uint32_t hex = 0;  // as PY_VERSION_HEX
  bool free_threaded = false;

  int major() const { return static_cast<int>(hex >> 24U); }
  int minor() const { return static_cast<int>((hex >> 16U) & 0xFFU); }
  uint32_t level() const { return (hex >> 4U) & 0xFU; }
  bool is_early() const { return level() < kReleaseCandidate; }  // an alpha or a beta
  std::string text() const;                                      // "3.14.2", "3.14.2t", "3.15.0a1"
};

enum class LineTableFormat : uint8_t { Lnotab, Ranges, Locations };

constexpr int32_t kAbsent = -1;
constexpr int32_t kAttached = 1;  // _Py_THREAD_ATTACHED

// Everything that differs between builds of CPython. Nothing else compares version numbers.
// Most members are offsets in bytes; scripts/layout_fields.py has the source of each.
struct Layout {
  // _PyRuntimeState
  int32_t runtime_interpreters = kAbsent;
  int32_t runtime_gil = kAbsent;
  int32_t runtime_gc = kAbsent;
  int32_t runtime_initialized = kAbsent;

  // PyInterpreterState
  int32_t interpreter_next = kAbsent;
  int32_t interpreter_id = kAbsent;
  int32_t interpreter_threads = kAbsent;
  int32_t interpreter_modules = kAbsent;
  int32_t interpreter_gil = kAbsent;
  int32_t interpreter_gc = kAbsent;
  int32_t interpreter_stopper = kAbsent;
  int32_t interpreter_remote_debug = kAbsent;
  int32_t interpreter_executors = kAbsent;  // only where no thread says which it runs

  // The GIL and the collector
  int32_t gil_size = kAbsent;
  int32_t gil_locked = kAbsent;
  int32_t gil_holder = kAbsent;
  int32_t gc_collecting = kAbsent;
  int32_t gc_frame = kAbsent;

  // PyThreadState
  int32_t thread_next = kAbsent;
  int32_t thread_interpreter = kAbsent;
  int32_t thread_frame = kAbsent;
  int32_t thread_cframe = kAbsent;
  int32_t thread_c_stack = kAbsent;
  int32_t thread_pthread = kAbsent;
  int32_t thread_tid = kAbsent;
  int32_t thread_chunk = kAbsent;
  int32_t thread_chunk_top = kAbsent;
  int32_t thread_serial = kAbsent;
  int32_t thread_raised = kAbsent;
  int32_t thread_handled = kAbsent;
  int32_t thread_outermost_handled = kAbsent;
  int32_t thread_attachment = kAbsent;
  int32_t thread_wants_gil = kAbsent;
  int32_t thread_context_version = kAbsent;
  int32_t thread_eval_breaker = kAbsent;
  int32_t thread_debugger = kAbsent;
  int32_t thread_executor = kAbsent;

  // _PyRemoteDebuggerSupport
  int32_t debugger_pending = kAbsent;
  int32_t debugger_path = kAbsent;
  int32_t debugger_path_size = kAbsent;

  // _PyCFrame and _PyErr_StackItem
  int32_t cframe_frame = kAbsent;
  int32_t handled_size = kAbsent;
  int32_t handled_value = kAbsent;
  int32_t handled_previous = kAbsent;
  int32_t handled_to_frame = kAbsent;  // within a generator

  // _PyStackChunk
  int32_t chunk_previous = kAbsent;
  int32_t chunk_size = kAbsent;
  int32_t chunk_used_slots = kAbsent;
  int32_t chunk_data = kAbsent;

  // PyFrameObject before 3.11, then _PyInterpreterFrame
  int32_t frame_previous = kAbsent;
  int32_t frame_code = kAbsent;
  int32_t frame_position = kAbsent;
  int32_t frame_executing = kAbsent;
  int32_t frame_function = kAbsent;
  int32_t frame_owner = kAbsent;
  int32_t frame_is_entry = kAbsent;
  int32_t frame_stack_depth = kAbsent;
  int32_t frame_stack_pointer = kAbsent;
  int32_t frame_bytecode_copy = kAbsent;
  int32_t frame_locals = kAbsent;
  int32_t frame_globals = kAbsent;
  int32_t frame_block_count = kAbsent;
  int32_t frame_block_depth = kAbsent;  // of the values, where the first try or with block began
  int32_t block_size = kAbsent;
  int32_t frame_of_object = kAbsent;  // from 3.11, in a PyFrameObject
  int32_t generator_frame = kAbsent;  // before 3.11, a pointer to it
  int32_t executing_value = kAbsent;
  int32_t owned_by_thread = kAbsent;
  int32_t owned_by_generator = kAbsent;
  int32_t first_shim_owner = kAbsent;

  // PyCodeObject
  int32_t code_file = kAbsent;
  int32_t code_name = kAbsent;
  int32_t code_first_line = kAbsent;
  int32_t code_lines = kAbsent;
  int32_t code_bytes = kAbsent;
  int32_t code_basic_size = kAbsent;  // as its type gives it
  int32_t code_instructions = kAbsent;
  int32_t code_bytecode_copies = kAbsent;
  int32_t code_version = kAbsent;
  int32_t code_local_slots = kAbsent;
  int32_t code_stack_slots = kAbsent;
  int32_t code_frame_slots = kAbsent;
  int32_t code_first_traceable = kAbsent;
  int32_t code_names = kAbsent;
  int32_t code_constants = kAbsent;
  int32_t code_variables = kAbsent;
  int32_t code_variable_kinds = kAbsent;
  int32_t code_cell_variables = kAbsent;
  int32_t code_free_variables = kAbsent;
  int32_t code_handlers = kAbsent;
  int32_t bytecode_copies_entries = kAbsent;

  // Objects
  int32_t object_type = kAbsent;
  int32_t object_size = kAbsent;
  int32_t bytes_data = kAbsent;
  int32_t int_digits = kAbsent;
  int32_t int_tag = kAbsent;
  int32_t int_tag_shift = kAbsent;
  int32_t string_length = kAbsent;
  int32_t string_state = kAbsent;
  int32_t string_ascii_data = kAbsent;
  int32_t string_wide_data = kAbsent;
  int32_t string_kind_bit = kAbsent;
  int32_t string_compact_bit = kAbsent;
  int32_t string_ascii_bit = kAbsent;
  int32_t object_body = kAbsent;
  int32_t float_value = kAbsent;
  int32_t bytearray_data = kAbsent;
  int32_t tuple_items = kAbsent;
  int32_t list_items = kAbsent;
  int32_t set_used = kAbsent;
  int32_t set_mask = kAbsent;
  int32_t set_table = kAbsent;
  int32_t cell_value = kAbsent;

  // Functions and methods
  int32_t function_code = kAbsent;
  int32_t function_globals = kAbsent;
  int32_t function_name = kAbsent;
  int32_t method_function = kAbsent;
  int32_t method_self = kAbsent;
  int32_t builtin_definition = kAbsent;
  int32_t builtin_self = kAbsent;
  int32_t descriptor_name = kAbsent;

  // Types and dicts
  int32_t type_base = kAbsent;
  int32_t type_members = kAbsent;
  int32_t type_name = kAbsent;
  int32_t type_flags = kAbsent;
  int32_t type_basic_size = kAbsent;
  int32_t type_dict_offset = kAbsent;
  int32_t type_shared_keys = kAbsent;
  int32_t managed_dict_flag = kAbsent;
  int32_t inline_values_flag = kAbsent;
  int32_t managed_dict_before = kAbsent;
  int32_t dict_used = kAbsent;
  int32_t dict_keys = kAbsent;
  int32_t dict_values = kAbsent;
  int32_t keys_size = kAbsent;
  int32_t keys_count = kAbsent;
  int32_t keys_indices = kAbsent;
  int32_t keys_log2_index_bytes = kAbsent;
  int32_t keys_kind = kAbsent;
  int32_t values_items = kAbsent;
  int32_t values_valid = kAbsent;

  // asyncio
  int32_t thread_dict = kAbsent;
  int32_t thread_loop = kAbsent;
  int32_t thread_tasks = kAbsent;
  int32_t interpreter_tasks = kAbsent;
  int32_t generator_state = kAbsent;
  int32_t generator_created = kAbsent;  // the states between this and executing are suspended ones
  int32_t generator_yielded = kAbsent;  // before 3.13, also one that awaits
  int32_t generator_executing = kAbsent;
  int32_t awaited_slot = kAbsent;  // counted from the top of the values
  int32_t function_closure = kAbsent;
  int32_t weak_referent = kAbsent;
  int32_t future_loop = kAbsent;
  int32_t future_first_callback = kAbsent;
  int32_t future_other_callbacks = kAbsent;
  int32_t future_awaited_by = kAbsent;
  int32_t task_awaited = kAbsent;
  int32_t task_coroutine = kAbsent;
  int32_t task_name = kAbsent;
  int32_t task_node = kAbsent;

  // Bytecode. The base of a specialised or instrumented opcode is the one that the compiler wrote.
  std::array<uint8_t, 256> base_opcode{};
  std::array<uint8_t, 256> cache_units{};
  std::bitset<256> is_call;
  std::bitset<256> is_return;

  // How much of each struct holds all that we read.
  size_t thread_size = 0;
  size_t frame_size = 0;
  size_t code_size = 0;

  LineTableFormat line_table = LineTableFormat::Locations;
  bool heap_frames = false;       // frames are objects, and their position is an int
  int32_t position_shift = 0;     // turns that int into two-byte units
  uint64_t reference_tags = 0;    // low bits of a reference in a frame that are not address
  bool starts_with_count = true;  // an object's first word is its reference count
  bool has_base_frame = false;    // every stack starts with a shim that is not on the C stack
  bool separate_values = false;   // 3.11: an instance's values are in the word before its dict
  bool tagged_values = false;     // 3.12: one word holds a dict or, if odd, the values
};

// Takes what the target publishes at `runtime` over what was compiled in. Nothing if that can't be
// read. Throws Error for a version that we don't know.
std::optional<Layout> make_layout(PythonVersion version, Memory& memory, Address runtime);

// The compiled-in layout alone.
Layout make_layout(PythonVersion version);

// Only a walker that searches for thread states needs `runtime`.
ts_program walker_program(const Layout& layout, Address runtime = Address::Null);

// "3.8 to 3.15, and free-threaded 3.13 to 3.14"
std::string supported_versions();

}  // namespace truestack
