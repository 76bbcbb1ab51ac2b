#include "native/symbols/jit_symbols.h"

#include <cstring>

#include "base/text_fields.h"

namespace truestack {
namespace {

// As tools/perf/Documentation/jitdump-specification.txt lays them out.
struct DumpHeader {
  uint32_t magic;
  uint32_t version;
  uint32_t size;
};

struct RecordHeader {
  uint32_t type;
  uint32_t size;
  uint64_t time;
};

struct CodeLoad {
  uint32_t pid;
  uint32_t tid;
  uint64_t mapping;
  uint64_t address;
  uint64_t size;
  uint64_t index;
};

struct CodeMove {
  uint32_t pid;
  uint32_t tid;
  uint64_t mapping;
  uint64_t old_address;
  uint64_t address;
  uint64_t size;
};

template <typename T>
bool take(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, &bytes.front(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

}  // namespace

size_t add_perf_map(std::string_view text, Symbols& symbols) {
  const size_t all = text.size();
  while (auto line = take_whole_line(text)) {
    const auto start = take_hex_field(*line);
    const auto size = take_hex_field(*line);
    if (start && size) symbols.assign(*start, *size, std::string(*line));
  }
  return all - text.size();
}

size_t add_jit_dump(std::string_view bytes, Symbols& symbols) {
  constexpr uint32_t kMagic = 0x4A695444;
  std::string_view start = bytes;
  DumpHeader header{};
  if (!take(start, header) || header.magic != kMagic || header.size > bytes.size()) return 0;
  return header.size + add_jit_records(bytes.substr(header.size), symbols);
}

size_t add_jit_records(std::string_view bytes, Symbols& symbols) {
  constexpr uint32_t kLoad = 0;
  constexpr uint32_t kMove = 1;
  size_t used = 0;
  for (RecordHeader record{}; take(bytes, record); used += record.size) {
    if (record.size < sizeof record || record.size - sizeof record > bytes.size()) break;
    std::string_view body = bytes.substr(0, record.size - sizeof record);
    bytes.remove_prefix(body.size());
    if (CodeLoad load{}; record.type == kLoad && take(body, load))
      symbols.assign(load.address, load.size, std::string(body.substr(0, body.find('\0'))));
    if (CodeMove move{}; record.type == kMove && take(body, move)) {
      if (const std::string* name = symbols.find(move.old_address))
        symbols.assign(move.address, move.size, *name);
    }
  }
  return used;
}

}  // namespace truestack
