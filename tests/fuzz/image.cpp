#include "image.h"

#include <bit>
#include <cstring>

namespace truestack {

Image::Image(const std::string& path)
    : core(path),
      memory(core, {}),
      runtime(find_python(core, memory)),
      mappings(all_mappings(core, memory)) {
  PythonProcess python(runtime, memory);
  threads = list_threads(core, memory, python);
  for (size_t i = 0; i < threads.size(); ++i) {
    const Context context{
        std::bit_cast<decltype(Context::registers)>(core.threads()[i].status.pr_reg),
        threads[i].call.value_or(BlockedCall{})};
    std::string& page = pages_[context_of(i)] = std::string(kPageBytes, '\0');
    std::memcpy(page.data(), &context, sizeof context);
  }
}

std::string_view Image::page_at(Address start) {
  if (const auto known = pages_.find(start); known != pages_.end()) return known->second;
  auto bytes = memory.bytes({start, kPageBytes});
  if (!bytes) return {};
  return pages_[start] = std::move(*bytes);
}

void Image::read_all(std::span<Transfer> transfers) {
  for (Transfer& transfer : transfers) {
    const auto [start, size] = transfer.from;
    size_t done = 0;
    while (done < size) {
      const size_t offset = value_of(start + done) % kPageBytes;
      const std::string_view page = page_at(start + done + -offset);
      if (page.empty()) break;
      done += page.copy(static_cast<char*>(transfer.to) + done, size - done, offset);
    }
    transfer.done = done == size;
  }
}

CodeLibrary& Image::library() {
  constexpr size_t kUsesOfOne = 100;
  if (library_uses_++ % kUsesOfOne == 0) library_.emplace();
  return *library_;
}

}  // namespace truestack
