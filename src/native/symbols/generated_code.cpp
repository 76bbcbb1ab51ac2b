#include "native/symbols/generated_code.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "model/native_names.h"
#include "native/elf/regular_file.h"
#include "native/symbols/demangle.h"
#include "native/symbols/jit_symbols.h"

namespace truestack {

GeneratedCode::GeneratedCode(pid_t pid, std::shared_ptr<const TargetRoot> root,
                             GeneratedCode* parent)
    : root_(std::move(root)), parent_(parent) {
  map_.path = fmt::format("{}/tmp/perf-{}.map", root_ ? root_->path() : "", pid);
  set_dump_path(fmt::format("/tmp/jit-{}.dump", pid));
}

void GeneratedCode::set_dump_path(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  dump_path_ = root_ ? root_->path() + path : path;
}

std::string GeneratedCode::GrowingFile::read_rest() {
  constexpr size_t kLargestRead = 256U << 20U;
  struct stat status{};
  // Anyone can put a link into /tmp, and we may be root.
  if (lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_ino != inode) {
    file = open_regular_file(path);
    inode = status.st_ino;
    used_bytes = 0;
  }
  if (!file || fstat(file.get(), &status) != 0 || status.st_ino != inode) return "";
  const auto size = static_cast<size_t>(status.st_size);
  if (size < used_bytes) used_bytes = 0;  // it was started anew
  return read_part(file, used_bytes, std::min(size - used_bytes, kLargestRead));
}

void GeneratedCode::catch_up() {
  {
    const std::scoped_lock lock(mutex_);
    dump_.path = dump_path_;
  }
  const std::string lines = map_.read_rest();
  map_.used_bytes += add_perf_map(lines, symbols_);
  const std::string records = dump_.read_rest();
  dump_.used_bytes +=
      dump_.used_bytes == 0 ? add_jit_dump(records, symbols_) : add_jit_records(records, symbols_);
}

std::vector<NativeName> GeneratedCode::names_at(uint64_t address, uint64_t /*function_start*/) {
  for (GeneratedCode* code = this; code != nullptr; code = code->parent_) {
    code->catch_up();
    if (const std::string* symbol = code->symbols_.find(address))
      return {{FrameKind::Jit, plain_name(*symbol)}};
  }
  return {{FrameKind::Jit, std::string(kUnnamedJitCode)}};
}

}  // namespace truestack
