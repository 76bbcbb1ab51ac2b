#pragma once

#include <deque>
#include <map>
#include <string>

#include "native/code/binary.h"
#include "native/symbols/generated_code.h"

namespace truestack {

// All the code that the processes of one recording have run. Frames point into it, so nothing in it
// is ever removed.
class CodeLibrary {
 public:
  explicit CodeLibrary(bool uses_debuginfod = false) : uses_debuginfod_(uses_debuginfod) {}

  // The latest binary under this key, unless both have a first page and those differ: a file can be
  // overwritten in place.
  Binary* find(const std::string& key, std::string_view first_page);
  Binary& add(const std::string& key, std::string first_page, std::optional<ElfFile> file,
              Binary::Description description);

  GeneratedCode& add_generated_code(pid_t pid, std::shared_ptr<const TargetRoot> root,
                                    GeneratedCode* parent) {
    return generated_.emplace_back(pid, std::move(root), parent);
  }

  CodeSource& kernel() { return kernel_; }

 private:
  class Kernel final : public CodeSource {
   public:
    std::vector<NativeName> names_at(uint64_t address, uint64_t function_start) override;

   private:
    std::optional<Symbols> symbols_;
  };

  struct Known {
    std::string first_page;
    Binary* binary = nullptr;
  };

  bool uses_debuginfod_;
  std::deque<Binary> binaries_;
  std::map<std::string, Known> by_key_;
  std::deque<GeneratedCode> generated_;
  Kernel kernel_;
};

}  // namespace truestack
