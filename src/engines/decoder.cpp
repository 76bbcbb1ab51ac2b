#include "engines/decoder.h"

#include <algorithm>

#include "cpython/code/code_owner.h"

namespace truestack {
namespace {

constexpr size_t kMaxCodeBytes = 8 * 1024 * 1024;

using Parts = std::array<std::optional<std::string>, TS_PART_COUNT>;

bool is_text(size_t part) { return part == TS_NAME || part == TS_FILE; }

// A part may be too long to send. The kernel also can't fault a page in, and frozen modules'
// strings may never have been touched.
bool read_missing_parts(const ts_code& code, const Layout& layout, Memory& memory, Parts& parts) {
  Objects objects(layout, memory);
  for (size_t i = 0; i < parts.size(); ++i) {
    const ts_part& part = code.parts[i];
    if (parts.at(i)) continue;
    if (part.object == 0) {
      parts.at(i) = memory.bytes({Address{part.data}, part.size});
    } else if (auto content = is_text(i) ? objects.string(Address{part.object})
                                         : objects.bytes(Address{part.object})) {
      parts.at(i) = std::move(content->text);
    }
    if (!parts.at(i)) return false;
  }
  const auto header = CodeCache(layout, memory, objects).read_header(Address{code.address});
  return header && header->name == Address{code.parts[TS_NAME].object} &&
         header->file == Address{code.parts[TS_FILE].object} &&
         header->lines == Address{code.parts[TS_LINES].object} &&
         header->first_line == code.first_line;
}

PythonThread thread_of(const ts_state& state) {
  return {.address = Address{state.address},
          .serial = state.serial,
          .pthread = Address{state.pthread},
          .interpreter = {Address{state.interpreter}, state.interpreter_id, Address{state.gil}}};
}

}  // namespace

std::optional<Capture> decode_capture(std::string_view record, uint64_t time_ns) {
  const auto& capture = *reinterpret_cast<const ts_capture*>(record.data());
  if (capture.time_ns != time_ns) return std::nullopt;
  return Capture{
      Registers::from_kernel(capture.registers), record.substr(offsetof(ts_capture, stack)),
      std::span(capture.kernel).first(capture.kernel_count), static_cast<int64_t>(time_ns)};
}

void Decoder::add_code(const ts_code& code, const Layout& layout, Memory& memory) {
  if (codes_.contains(code.key)) return;
  Parts parts;
  size_t used = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const ts_part& part = code.parts[i];
    if (!part.is_copied) continue;
    const std::string_view raw(&code.data[used], part.size);
    used += part.size;
    parts.at(i) = is_text(i) ? characters_as_utf8(raw, part.width) : std::string(raw);
  }
  if (!std::ranges::all_of(code.parts, &ts_part::is_copied) &&
      !read_missing_parts(code, layout, memory, parts))
    return;
  CodeCache::Entry entry{Address{code.address},
                         {.first_line = code.first_line, .first_traceable = code.first_traceable},
                         Code(layout, *parts[TS_NAME], *parts[TS_FILE], code.first_line,
                              *parts[TS_LINES], *parts[TS_BYTECODE])};
  if (entry.code.wants_name()) name_for_owner(entry, Address{code.owner}, layout, memory);
  bytes_ += sizeof entry + entry.code.memory_bytes();
  codes_.emplace(code.key, std::move(entry));
}

bool Decoder::is_full() const { return bytes_ > kMaxCodeBytes; }

void Decoder::start_over() {
  older_codes_ = std::exchange(codes_, {});
  bytes_ = 0;
}

CodeCache::Entry* Decoder::find_code(uint64_t key) {
  for (Codes* codes : {&codes_, &older_codes_}) {
    if (const auto found = codes->find(key); found != codes->end()) return &found->second;
  }
  return nullptr;
}

Reading Decoder::decode(std::span<const ts_state> states, const ts_frame* frames) {
  bindings_.resize(states.size());
  stacks_.resize(states.size());
  size_t first_frame = 0;
  for (size_t i = 0; i < states.size(); ++i) {
    const ts_state& state = states[i];
    const size_t oldest_first = states.size() - 1 - i;
    bindings_[oldest_first].state = thread_of(state);
    ThreadStack& stack = stacks_[oldest_first];
    stack.clear();
    take_flags(state, stack);
    take_frames(state, &frames[first_frame], [&](uint64_t key) { return find_code(key); }, stack);
    first_frame += state.frame_count;
  }
  return {bindings_, stacks_};
}

}  // namespace truestack
