#pragma once

// Identifies a code object at the moment of the sample, and sends a description of a new one.
// NOLINTBEGIN(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max): this is C

#include "cpython/walk/walk_flags.h"
#include "cpython/walk/walk_frames.h"

enum { MAX_CODE_UNITS = 4 * 1024 * 1024, MAX_CHARACTERS = 4096 };

INLINE bool is_code_known(struct walk* w);  // by its `code_key`
INLINE void sign_code(struct walk* w);      // fills the includer's part of its `code`
INLINE bool send_code(struct walk* w, uint64_t size);

INLINE void locate_string(struct walker* walker, struct ts_part* part) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  if (!copy_struct(w, &w->other, part->object, p->string_ascii_data)) return;
  const uint32_t state = int_in(&w->other, p->string_state);
  const uint64_t length = word_in(&w->other, p->string_length);
  part->width = state / (uint32_t)p->string_kind_bit % 8;
  part->size = (length < MAX_CHARACTERS ? length : (uint64_t)MAX_CHARACTERS) * part->width;
  part->data = part->object + p->string_wide_data;
  if ((state & p->string_compact_bit) == 0) {
    part->data = word_at(w, part->data);
  } else if ((state & p->string_ascii_bit) != 0) {
    part->data = part->object + p->string_ascii_data;
  }
}

INLINE void locate_bytes(struct walker* walker, struct ts_part* part) {
  part->width = read_target(walker->walk, &part->size, sizeof part->size,
                            part->object + walker->program->object_size);
  part->data = part->object + walker->program->bytes_data;
}

INLINE struct ts_part* locate_part(struct walker* walker, uint64_t index) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  PIN(index);
  struct ts_part* part = &w->code.parts[index % TS_PART_COUNT];
  int32_t field = p->code_bytes;
  if (index == TS_NAME) field = p->code_name;
  if (index == TS_FILE) field = p->code_file;
  if (index == TS_LINES) field = p->code_lines;
  *part = (struct ts_part){.object = word_in(&w->code_object, field)};
  if (index == TS_NAME || index == TS_FILE) {
    locate_string(walker, part);
  } else if (field != TS_ABSENT) {
    locate_bytes(walker, part);
  } else {
    part->data = w->code_address + p->code_instructions;
    part->size = 2 * w->code_units;
    part->width = 1;
  }
  return part;
}

// Before 3.12 nothing numbers code objects, and a successor's strings get the same addresses too.
// Only their content tells the two apart. The end of a path says more than its start.
static long weigh_evidence(uint32_t index, struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_part* part = locate_part(walker, index);
  uint64_t size = part->size;
  PIN(size);
  if (size > sizeof w->evidence) size = sizeof w->evidence;
  __builtin_memset(w->evidence, 0, sizeof w->evidence);
  read_target(w, w->evidence, size, part->data + part->size - size);
  uint64_t key = ts_mix(w->code_key, part->size);
  for (int i = 0; i < EVIDENCE_WORDS; ++i) key = ts_mix(key, w->evidence[i]);
  w->code_key = key;
  return GO_ON;
}

static long copy_part(uint32_t index, struct walker* walker) {
  struct walk* w = walker->walk;
  struct ts_part* part = locate_part(walker, index);
  uint64_t used = w->code_bytes_used;
  uint64_t size = part->size;
  PIN(used);
  PIN(size);
  if (part->width == 0 || size > TS_MAX_PART_BYTES ||
      used > sizeof w->code.data - TS_MAX_PART_BYTES)
    return GO_ON;
  part->is_copied = read_target(w, &w->code.data[used], size, part->data);
  if (part->is_copied) w->code_bytes_used += size;
  return GO_ON;
}

// The name lies in a read-only page of a file. A fork doesn't inherit those, an idle one is
// evicted, and we can't fault it in. The type's size must do then.
INLINE bool is_code_type(struct walker* walker, uint64_t type) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  const uint64_t code_and_terminator = 0x65646F63;
  const uint64_t name = word_at(w, word_at(w, type + p->type_name));
  return name != 0 ? (name & 0xFFFFFFFFFF) == code_and_terminator
                   : word_at(w, type + p->type_basic_size) == (uint64_t)p->code_basic_size;
}

// Of the frame that is being walked.
INLINE uint64_t owner_of_code(struct walk* w, const struct ts_program* p) {
  if (!p->heap_frames) return word_in(&w->frame, p->frame_function) & ~(uint64_t)p->reference_tags;
  const uint64_t argument = word_at(w, w->next_frame + p->frame_locals);
  const uint64_t type = word_at(w, argument + p->object_type);
  return (word_at(w, type + p->type_flags) & TS_TYPE_SUBCLASS) != 0 ? argument : type;
}

INLINE bool describe_code(struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  if (!is_code_type(walker, word_in(&w->code_object, p->object_type))) return false;
  sign_code(w);
  w->code.key = w->code_key;
  w->code.address = w->code_address;
  w->code.owner = owner_of_code(w, p);
  w->code.first_line = (int32_t)int_in(&w->code_object, p->code_first_line);
  w->code.first_traceable = (int32_t)int_in(&w->code_object, p->code_first_traceable);
  w->code_bytes_used = 0;
  repeat(TS_PART_COUNT, copy_part, walker);
  uint64_t used = w->code_bytes_used;
  PIN(used);
  if (used <= sizeof w->code.data && send_code(w, offsetof(struct ts_code, data) + used))
    return true;
  w->is_code_unsent = true;
  return false;
}

INLINE bool identify_code(struct walker* walker, uint64_t address) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  const struct copy* code = &w->code_object;
  if (address == w->code_address) return address != 0;
  w->code_address = 0;
  if (!copy_struct(w, &w->code_object, address, p->code_size)) return false;
  // The allocator puts a pointer, or null, where a freed object's reference count was.
  if (p->starts_with_count && (code->words[0] == 0 || (uint16_t)(code->words[0] >> 32) != 0))
    return false;
  w->code_units = p->heap_frames ? (uint64_t)MAX_CODE_UNITS : word_in(code, p->object_size);
  if (w->code_units > MAX_CODE_UNITS) return false;

  const uint64_t version = int_in(code, p->code_version);
  uint64_t key = ts_mix(w->code_salt, address);
  key = ts_mix(key, version << 32 | int_in(code, p->code_first_line));
  key = ts_mix(key, word_in(code, p->code_name));
  key = ts_mix(key, word_in(code, p->code_file));
  key = ts_mix(key, word_in(code, p->code_lines));
  key = ts_mix(key, word_in(code, p->code_bytes) + w->code_units);
  w->code_key = key;
  w->code_address = address;
  if (version == 0) repeat(TS_BYTECODE, weigh_evidence, walker);
  if (is_code_known(w) || describe_code(walker)) return true;
  w->code_address = 0;
  return false;
}

INLINE uint64_t start_of_bytecode_copy(struct walk* w, const struct ts_program* p, uint64_t copy) {
  const uint64_t copies = word_in(&w->code_object, p->code_bytecode_copies);
  return word_at(w, copies + p->bytecode_copies_entries + copy * POINTER_BYTES);
}

INLINE bool measure_frame(struct walk* w, const struct ts_program* p, uint64_t code,
                          uint64_t* bytes) {
  if (!copy_struct(w, &w->other, code, p->code_size)) return false;
  const uint64_t slots = (uint64_t)int_in(&w->other, p->code_frame_slots) +
                         int_in(&w->other, p->code_local_slots) +
                         int_in(&w->other, p->code_stack_slots);
  *bytes = slots * POINTER_BYTES + (p->code_frame_slots == TS_ABSENT ? p->frame_size : 0);
  return true;
}

INLINE bool is_exception(struct walk* w, const struct ts_program* p, uint64_t value) {
  const uint64_t base_exception_subclass = 1 << 30;  // among the Py_TPFLAGS
  const uint64_t type = word_at(w, value + p->object_type);
  return (word_at(w, type + p->type_flags) & base_exception_subclass) != 0;
}
// NOLINTEND(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max)
