#include "native/code/address_space.h"

#include <algorithm>
#include <utility>

#include "base/text_fields.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr int64_t kRestPerRefresh = 50;
constexpr int kMostForksBack = 4;

bool is_jit_dump(std::string_view path) {
  return base_name(path).starts_with("jit-") && path.ends_with(".dump");
}

bool has_file(const Mapping& mapping) {
  return mapping.path.starts_with('/') || mapping.path == "[vdso]";
}

bool is_same(const Mapping& a, const Mapping& b) {
  return a.range.start == b.range.start && a.file_id == b.file_id && a.path == b.path;
}

// The generated code of the processes that `pid` is a fork of.
GeneratedCode* code_of_ancestors(CodeLibrary& library, pid_t pid,
                                 const std::shared_ptr<const TargetRoot>& root,
                                 int forks_back = kMostForksBack) {
  const auto parent = forks_back == 0 ? std::nullopt : forked_from(pid);
  if (!parent) return nullptr;
  return &library.add_generated_code(innermost_id(read_proc(*parent, "status"), *parent), root,
                                     code_of_ancestors(library, *parent, root, forks_back - 1));
}

}  // namespace

AddressSpace::AddressSpace(CodeLibrary& library, Memory& memory, pid_t pid,
                           const AddressSpace* parent)
    : library_(library),
      memory_(memory),
      pid_(pid),
      tid_(pid),
      namespace_pid_(innermost_id(read_proc(pid, "status"), pid)),
      root_(TargetRoot::of(pid)),
      jit_objects_(library, memory) {
  if (parent != nullptr) inherit(*parent);
  refresh();
}

AddressSpace::AddressSpace(CodeLibrary& library, Memory& memory,
                           const std::vector<Mapping>& mappings, const std::string& root)
    : library_(library), memory_(memory), jit_objects_(library, memory) {
  if (!root.empty()) root_ = std::make_shared<TargetRoot>(root);
  add(mappings);
}

void AddressSpace::inherit(const AddressSpace& parent) {
  inherited_ = parent.generated_ != nullptr ? parent.generated_ : parent.inherited_;
  if (!root_) root_ = parent.root_;
  has_new_files_ = true;
  for (const auto& [start, file] : parent.files_)
    files_[start] = std::make_shared<MappedFile>(*file);
  for (const auto& [start, range] : parent.code_) {
    Region region = range.value;
    if (region.file) {
      const auto current = parent.files_.find(region.file->parts.front().range.start);
      if (current == parent.files_.end() || current->second != region.file) continue;
      region.file = files_[current->first];
      region.file->vanished_ns = 0;
    }
    code_.assign(start, range.end - start, region);
  }
}

bool AddressSpace::refresh() {
  if (pid_ == 0) return false;
  refreshed_ns_ = now_ns();
  const int64_t cpu_ns = own_cpu_ns();
  const std::vector<Mapping> mappings = all_mappings(tid_);
  if (!mappings.empty()) add(mappings);
  rest_ns_ = kRestPerRefresh * (own_cpu_ns() - cpu_ns);
  return !mappings.empty();
}

void AddressSpace::add(const std::vector<Mapping>& mappings) {
  stack_starts_.clear();
  std::vector<Mapping> parts;
  Address previous_end{};
  for (const Mapping& mapping : mappings) {
    // The main thread's stack grows down into the free space.
    if (mapping.writable) {
      stack_starts_[mapping.range.end()] =
          mapping.path == "[stack]" ? previous_end : mapping.range.start;
    }
    previous_end = mapping.range.end();
    if (is_jit_dump(mapping.path) && std::exchange(dump_path_, mapping.path) != mapping.path &&
        generated_ != nullptr)
      generated_->set_dump_path(dump_path_);

    // Small files have several parts that start at offset 0. Another copy follows the data.
    const bool goes_on = !parts.empty() && mapping.path == parts.back().path &&
                         (mapping.file_offset != 0 || !parts.back().writable);
    if (has_file(mapping) && (goes_on || mapping.file_offset == 0)) {
      if (!goes_on) add_file(std::exchange(parts, {}));
      parts.push_back(mapping);
    } else if (mapping.executable) {
      code_.assign(value_of(mapping.range.start), mapping.range.size, {});
    }
  }
  add_file(std::move(parts));
}

void AddressSpace::add_file(std::vector<Mapping> parts) {
  if (std::ranges::none_of(parts, &Mapping::executable)) return;
  std::shared_ptr<MappedFile>& file = files_[parts.front().range.start];
  if (!file || file->vanished_ns != 0 || !is_same(file->parts.front(), parts.front())) {
    file = std::make_shared<MappedFile>();
    has_new_files_ = true;
  }
  file->parts = std::move(parts);
  for (const Mapping& part : file->parts) {
    if (!part.executable) continue;
    const uint64_t start = value_of(part.range.start);
    const Region* before = code_.find(start);
    if (before != nullptr && before->file &&
        !is_same(before->file->parts.front(), file->parts.front()))
      file->arrived_ns = refreshed_ns_;
    code_.assign(start, part.range.size, {file, part.file_offset - start});
  }
}

void AddressSpace::refresh_if_due(int64_t& due_ns) {
  if (now_ns() < due_ns) return;
  refresh();
  due_ns = refreshed_ns_ + rest_ns_;
}

MappedFile& AddressSpace::opened(MappedFile& file) {
  if (!file.is_opened) file.open(library_, memory_, tid_, root_);
  return file;
}

GeneratedCode& AddressSpace::generated_code() {
  if (generated_ != nullptr) return *generated_;
  if (inherited_ == nullptr && pid_ != 0) inherited_ = code_of_ancestors(library_, pid_, root_);
  generated_ = &library_.add_generated_code(namespace_pid_, root_, inherited_);
  if (!dump_path_.empty()) generated_->set_dump_path(dump_path_);
  return *generated_;
}

void AddressSpace::begin_capture(int64_t time_ns) {
  capture_ns_ = time_ns == 0 ? INT64_MAX : time_ns;
  has_checked_jit_objects_ = false;
  used_.clear();
}

const AddressSpace::Region* AddressSpace::region_at(Address address) const {
  const Region* region = code_.find(value_of(address));
  const bool is_gone = region != nullptr && region->file && region->file->vanished_ns != 0 &&
                       region->file->vanished_ns < capture_ns_;
  return is_gone ? nullptr : region;
}

AddressSpace::Code AddressSpace::find(Address address, bool is_guess) {
  const Region* region = region_at(address);
  if (refreshed_ns_ < capture_ns_ &&
      (region == nullptr || !region->file || !region->file->is_opened)) {
    // Generated code, or a file that was only listed, may have made way for a library since.
    const bool is_miss = region == nullptr && !is_guess;
    if (region != nullptr && region->file) {
      refresh();
    } else {
      refresh_if_due(is_miss ? next_for_miss_ns_ : next_for_guess_ns_);
    }
    region = region_at(address);
    if (is_miss && region != nullptr) next_for_miss_ns_ = 0;
  }
  if (region == nullptr) return {};
  if (!region->file || opened(*region->file).binary == nullptr)
    return {&generated_code(), nullptr, value_of(address)};

  const MappedFile& file = *region->file;
  // Which of the two files was there at the time is not known.
  if (capture_ns_ < file.arrived_ns) return {};
  if (file.confirmed_ns < capture_ns_ && file.vanished_ns == 0 &&
      std::ranges::find(used_, region->file) == used_.end())
    used_.push_back(region->file);
  return {file.binary, file.binary,
          file.binary->address_of(value_of(address) + region->to_file_offset)};
}

bool AddressSpace::confirm() {
  if (pid_ == 0 || used_.empty()) return true;
  const int64_t now = now_ns();
  pages_.resize(used_.size() * kPageBytes);
  transfers_.clear();
  for (const auto& file : used_)
    transfers_.push_back({file->first_page_range(), &pages_[transfers_.size() * kPageBytes]});
  memory_.read_all(transfers_);

  bool is_unchanged = true;
  for (size_t i = 0; i < used_.size(); ++i) {
    MappedFile& file = *used_[i];
    const bool is_there = transfers_[i].done &&
                          file.first_page == std::string_view(&pages_[i * kPageBytes], kPageBytes);
    (is_there ? file.confirmed_ns : file.vanished_ns) = now;
    is_unchanged = is_unchanged && is_there;
  }
  return is_unchanged || !refresh();
}

AddressSpace::Code AddressSpace::find_in_jit_objects(Address address) {
  if (has_new_files_ && refreshed_ns_ < capture_ns_) refresh();
  if (std::exchange(has_new_files_, false)) {
    for (const auto& [start, file] : files_) {
      const Address descriptor = opened(*file).find_symbol(JitObjects::kDescriptorSymbol);
      if (descriptor != Address::Null) jit_objects_.add_descriptor(descriptor);
    }
  }
  if (!std::exchange(has_checked_jit_objects_, true)) jit_objects_.catch_up();
  Binary* binary = jit_objects_.find(address);
  return {binary, binary, value_of(address)};
}

Address AddressSpace::find_symbol(Address neighbour, std::string_view library,
                                  std::string_view name) {
  const auto after = files_.upper_bound(neighbour);
  Address found =
      after == files_.begin() ? Address::Null : opened(*std::prev(after)->second).find_symbol(name);
  for (const auto& [start, file] : files_) {
    if (found == Address::Null && base_name(file->parts.front().path).starts_with(library))
      found = opened(*file).find_symbol(name);
  }
  return found;
}

Address AddressSpace::end_of_stack(Address sp) const {
  const auto stack = stack_starts_.upper_bound(sp);
  return stack != stack_starts_.end() && stack->second <= sp ? stack->first : Address::Null;
}

void AddressSpace::look_for_stack(Address sp) {
  if (end_of_stack(sp) == Address::Null) refresh_if_due(next_for_guess_ns_);
}

}  // namespace truestack
