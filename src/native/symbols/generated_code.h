#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "native/elf/range_map.h"
#include "native/elf/target_root.h"
#include "native/symbols/code_source.h"

namespace truestack {

// The names that one process gives to its JIT code, in a perf map and a jitdump that both grow.
class GeneratedCode final : public CodeSource {
 public:
  // `pid` is as the process sees it. A forked child also runs code that only `parent` announced.
  GeneratedCode(pid_t pid, std::shared_ptr<const TargetRoot> root, GeneratedCode* parent);

  // Where the process has its jitdump, which is in /tmp unless this is called.
  void set_dump_path(const std::string& path);

  std::vector<NativeName> names_at(uint64_t address, uint64_t function_start) override;
  bool changes() const override { return true; }

 private:
  struct GrowingFile {
    std::string path;
    Descriptor file;  // kept, for the process may remove it
    ino_t inode = 0;
    size_t used_bytes = 0;

    std::string read_rest();
  };

  void catch_up();

  std::shared_ptr<const TargetRoot> root_;
  GeneratedCode* parent_;
  std::mutex mutex_;
  std::string dump_path_;  // under the mutex
  GrowingFile map_;
  GrowingFile dump_;
  Symbols symbols_;
};

}  // namespace truestack
