#include "native/code/code_library.h"

#include "native/elf/regular_file.h"
#include "native/symbols/kernel_symbols.h"

namespace truestack {

Binary* CodeLibrary::find(const std::string& key, std::string_view first_page) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  const Known& known = found->second;
  return first_page.empty() || first_page == known.first_page ? known.binary : nullptr;
}

Binary& CodeLibrary::add(const std::string& key, std::string first_page,
                         std::optional<ElfFile> file, Binary::Description description) {
  description.uses_debuginfod = uses_debuginfod_;
  Binary& binary = binaries_.emplace_back(std::move(file), std::move(description));
  by_key_[key] = {std::move(first_page), &binary};
  return binary;
}

std::vector<NativeName> CodeLibrary::Kernel::names_at(uint64_t address,
                                                      uint64_t /*function_start*/) {
  if (!symbols_) symbols_ = kernel_symbols(read_regular_file("/proc/kallsyms").value_or(""));
  // An address would give away where the kernel lies, which is why it may be hidden from us.
  const std::string* symbol = symbols_->find(address);
  return {{FrameKind::Kernel, symbol != nullptr ? *symbol : "[unknown]", "[kernel.kallsyms]"}};
}

}  // namespace truestack
