#include "formats/perf/address_spaces.h"

#include <fmt/core.h>

#include "base/text_fields.h"
#include "formats/io/limits.h"
#include "formats/perf/names.h"
#include "native/elf/regular_file.h"
#include "native/symbols/demangle.h"
#include "native/symbols/jit_symbols.h"
#include "native/symbols/kernel_symbols.h"

namespace truestack::perf {
namespace {

constexpr std::string_view kKernel = "[kernel.kallsyms]";
constexpr std::string_view kGenerated = "[JIT]";
constexpr int32_t kKernelPid = -1;
constexpr Limit kMappingLimit{10'000'000, "mappings at one time"};
constexpr Limit kInheritedLimit{50'000'000, "mappings inherited by forked processes"};

bool is_anonymous(std::string_view path) {
  return path.starts_with("//anon") || path.starts_with("/dev/zero") ||
         path.starts_with("/anon_hugepage") || path.starts_with("/memfd:") ||
         path.starts_with("/SYSV") || path.starts_with("[anon") || path.starts_with("[stack") ||
         path == "[heap]";
}

uint64_t inside_instruction(uint64_t address, bool is_return) {
  return address - (is_return ? 1 : 0);
}

std::string list_of(const std::vector<std::string>& items) {
  constexpr size_t kMostNamed = 3;
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMostNamed); ++i)
    text += (i == 0 ? "" : ", ") + items[i];
  if (items.size() > kMostNamed) text += fmt::format(" and {} more", items.size() - kMostNamed);
  return text;
}

}  // namespace

AddressSpaces::Space& AddressSpaces::own_space(int32_t pid) {
  std::shared_ptr<Space>& space = spaces_[pid];
  if (!space) space = std::make_shared<Space>();
  if (space.use_count() > 1) {
    copied_mappings_ += space->size();
    kInheritedLimit.check(copied_mappings_, kSubject);
    live_mappings_ += space->size();
    space = std::make_shared<Space>(*space);
  }
  return *space;
}

void AddressSpaces::map(const Record& mapping) {
  const std::string& path = mapping.name;
  const auto hold = [&](size_t bytes) { kWholeFileLimit.check(held_bytes_ += bytes, kSubject); };
  if (mapping.pid == kKernelPid && path.starts_with(kKernel)) {
    kernel_anchor_ = path.substr(kKernel.size());
    kernel_anchor_address_ = mapping.file_offset;
    kernel_build_id_ = mapping.build_id;
  } else if (mapping.pid == kKernelPid) {
    hold(2 * (path.size() + kEntryBytes));  // it may split another
    kernel_modules_.assign(mapping.start, mapping.size, path);
  } else if (base_name(path).starts_with("jit-") && path.ends_with(".dump")) {
    hold(path.size() + kEntryBytes);
    jit_dumps_[mapping.pid] = path;  // mapped only so that perf learns of it
  } else {
    Binary* binary = nullptr;
    if (!is_anonymous(path)) {
      const auto [entry, is_new] =
          binaries_.try_emplace({path, mapping.build_id}, Binary{path, mapping.build_id});
      if (is_new) hold(sizeof *entry + 2 * path.size() + kEntryBytes);
      binary = &entry->second;
    }
    Space& space = own_space(mapping.pid);
    live_mappings_ -= space.size();
    space.assign(mapping.start, mapping.size,
                 {binary, mapping.file_offset - mapping.start, mapping.pid});
    kMappingLimit.check(live_mappings_ += space.size(), kSubject);
    kTableLimit.check(spaces_.size(), kSubject);
  }
}

void AddressSpaces::fork(int32_t parent_pid, int32_t pid) {
  exec(pid);
  spaces_[pid] = spaces_[parent_pid];
  kTableLimit.check(spaces_.size(), kSubject);
}

void AddressSpaces::exec(int32_t pid) {
  const auto old = spaces_.extract(pid);
  if (old && old.mapped().use_count() == 1) live_mappings_ -= old.mapped()->size();
}

FrameId AddressSpaces::frame_at(int32_t pid, const Record::Address& address) {
  if (address.in_kernel) return frame_in_kernel(address);
  const auto space = spaces_.find(pid);
  const bool is_known = space != spaces_.end() && space->second;
  const Mapping* mapping = is_known ? space->second->find(address.value) : nullptr;
  if (mapping == nullptr || mapping->binary == nullptr)
    return frame_in_generated_code(pid, mapping, address);
  return frame_in_binary(*mapping->binary, address.value + mapping->bias, address.is_return);
}

FrameId AddressSpaces::named_frame(std::string_view symbol, std::string_view object,
                                   bool in_kernel) {
  return stacks_.intern(Frame{.function = function_of(stacks_, symbol, object, in_kernel)});
}

FrameId AddressSpaces::frame_in_binary(Binary& binary, uint64_t offset, bool is_return) {
  FrameId& frame = binary.frames.at(is_return ? 1 : 0)[offset];
  if (frame != FrameId::None) return frame;
  if (!binary.symbols) {
    if (binary.build_id.empty()) binary.build_id = recording_.build_id_of(binary.path);
    binary.symbols.emplace(binary.path, binary.build_id,
                           folder_.empty() ? std::vector<std::string>() : std::vector{folder_});
  }
  const std::string* symbol = binary.symbols->find(inside_instruction(offset, is_return));
  frame = symbol != nullptr ? named_frame(demangle(*symbol), binary.path, false)
                            : unnamed_frame(stacks_, offset, binary.path, false);
  return frame;
}

FrameId AddressSpaces::frame_in_kernel(const Record::Address& address) {
  if (!kernel_) {
    kernel_.emplace();
    if (kernel_build_id_.empty()) kernel_build_id_ = recording_.build_id_of(std::string(kKernel));
    if (is_running_kernel(kernel_build_id_, recording_.kernel_release())) {
      kernel_ = kernel_symbols(read_regular_file("/proc/kallsyms").value_or(""), kernel_anchor_,
                               kernel_anchor_address_);
    }
  }
  const std::string* module = kernel_modules_.find(address.value);
  const std::string_view object = module != nullptr ? *module : kKernel;
  const std::string* symbol = kernel_->find(inside_instruction(address.value, address.is_return));
  return symbol != nullptr ? named_frame(*symbol, object, true)
                           : unnamed_frame(stacks_, address.value, object, true);
}

FrameId AddressSpaces::frame_in_generated_code(int32_t pid, const Mapping* mapping,
                                               const Record::Address& address) {
  // Without frame pointers, a chain is full of numbers that are no addresses at all.
  if (mapping == nullptr)
    return unnamed_frame(stacks_, address.value, "", is_kernel_address(address.value));
  const uint64_t inside = inside_instruction(address.value, address.is_return);
  // A forked child runs code that only its parent announced.
  for (const int32_t announcer : {pid, mapping->mapped_by}) {
    if (const std::string* symbol = generated_symbols(announcer).find(inside))
      return named_frame(*symbol, kGenerated, false);
  }
  if (generated_symbols(pid).size() == 0) lacking_maps_.insert(pid);
  return unnamed_frame(stacks_, address.value, kGenerated, false);
}

// A copy beside the recording comes first: a later process with that pid may have replaced /tmp's.
std::optional<std::string> AddressSpaces::read_companion(const std::string& path) const {
  auto bytes = folder_.empty() ? std::nullopt
                               : read_regular_file(fmt::format("{}/{}", folder_, base_name(path)));
  return bytes ? bytes : read_regular_file(path);
}

const Symbols& AddressSpaces::generated_symbols(int32_t pid) {
  const auto [entry, is_new] = generated_.try_emplace(pid);
  if (!is_new) return entry->second;
  if (const auto dump = jit_dumps_.find(pid); dump != jit_dumps_.end())
    add_jit_dump(read_companion(dump->second).value_or(""), entry->second);
  if (entry->second.size() == 0)
    add_perf_map(read_companion(fmt::format("/tmp/perf-{}.map", pid)).value_or(""), entry->second);
  return entry->second;
}

std::vector<std::string> AddressSpaces::warnings() const {
  std::vector<std::string> missing;
  std::vector<std::string> rebuilt;
  std::vector<std::string> unchecked;
  for (const auto& [key, binary] : binaries_) {
    if (!binary.symbols || !binary.path.starts_with('/')) continue;
    const BinarySymbols::Status status = binary.symbols->status();
    if (status == BinarySymbols::Status::Missing) missing.push_back(binary.path);
    if (status == BinarySymbols::Status::OtherBuild) rebuilt.push_back(binary.path);
    if (status == BinarySymbols::Status::Found && binary.build_id.empty() &&
        !recording_.has_build_ids())
      unchecked.push_back(binary.path);
  }
  std::vector<std::string> maps;
  for (const int32_t pid : lacking_maps_) {
    const auto dump = jit_dumps_.find(pid);
    maps.push_back(dump != jit_dumps_.end() ? dump->second : fmt::format("/tmp/perf-{}.map", pid));
  }

  std::vector<std::string> warnings;
  const auto warn = [&](const std::vector<std::string>& files, std::string_view before,
                        std::string_view after) {
    if (!files.empty()) warnings.emplace_back(fmt::format("{}{}{}", before, list_of(files), after));
  };
  constexpr std::string_view kRemedy =
      ". Put the recorded files beside the recording, or read the output of 'perf script' from "
      "where it was made.";
  missing.insert(missing.end(), maps.begin(), maps.end());
  warn(missing, "addresses stand in for names, because these were not found: ", kRemedy);
  warn(rebuilt,
       "addresses stand in for names, because these are not the builds recorded: ", kRemedy);
  warn(unchecked,
       "the recording has no build ids, so names are right only if these are unchanged: ", ".");
  if (kernel_ && kernel_->size() == 0) {
    warnings.emplace_back(
        "kernel frames have no names. They need the recorded kernel to be running, and a user who "
        "may see the addresses in /proc/kallsyms.");
  }
  return warnings;
}

}  // namespace truestack::perf
