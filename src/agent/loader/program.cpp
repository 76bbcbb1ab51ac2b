#include "agent/loader/program.h"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

namespace truestack::loader {
namespace {

// The kernel's limits.
constexpr int kMostInterpreters = 5;
constexpr size_t kScriptLineBytes = 256;

constexpr size_t kMostSearchedBytes = 256 * 1024 * 1024;

#ifdef __aarch64__
constexpr uint16_t kOwnMachine = EM_AARCH64;
#else
constexpr uint16_t kOwnMachine = EM_X86_64;
#endif

bool can_run(const char* path, struct stat& status) {
  return syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
         syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

// Whether the kernel will set AT_SECURE.
bool gains_privileges(const char* path, const struct stat& status) {
  struct statfs volume{};
  const bool may_gain =
      syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) != 1 &&
      (syscall(SYS_statfs, path, &volume) != 0 || (volume.f_flags & ST_NOSUID) == 0);
  const auto sets = [&](mode_t bits) { return may_gain && (status.st_mode & bits) == bits; };
  return (sets(S_ISUID) ? status.st_uid : geteuid()) != getuid() ||
         (sets(S_ISGID | S_IXGRP) ? status.st_gid : getegid()) != getgid() ||
         (may_gain && getuid() != 0 &&
          syscall(SYS_getxattr, path, "security.capability", nullptr, 0L) > 0);
}

template <typename Header, typename Segment>
Program::Kind kind_of_elf(const File& file) {
  Header header{};
  file.read(&header, sizeof header, 0);
  if (header.e_ident[EI_DATA] != ELFDATA2LSB) return Program::Kind::Foreign;
  const bool is_ours = header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == kOwnMachine;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Segment segment{};
    if (file.read(&segment, sizeof segment, header.e_phoff + i * sizeof segment) == 0) break;
    if (segment.p_type == PT_INTERP)
      return is_ours ? Program::Kind::Dynamic : Program::Kind::Foreign;
  }
  return Program::Kind::Static;
}

}  // namespace

bool names_python(std::string_view path) {
  for (const std::string_view stem : {"python", "pypy"}) {
    std::string_view name = last_part(path);
    if (!name.starts_with(stem)) continue;
    name.remove_prefix(stem.size());
    return name.find_first_not_of("0123456789.dmt") == std::string_view::npos;
  }
  return false;
}

Program::Program(const char* name, bool search) {
  if (name == nullptr) return;
  if (search && std::strchr(name, '/') == nullptr)
    find(name);
  else
    path_.assign({name});
  for (int depth = 0; depth <= kMostInterpreters; ++depth) {
    if (examine()) return;
  }
}

void Program::find(std::string_view name) {
  const char* variable = find_variable(own_environment(), "PATH");
  std::string_view rest = variable == nullptr ? "/bin:/usr/bin" : variable;
  for (bool is_last = false; !is_last;) {
    is_last = rest.find(':') == std::string_view::npos;
    const std::string_view folder = take_field(rest, ":");
    path_.assign({folder.empty() ? "." : folder, "/", name});
    if (struct stat status{}; can_run(path(), status)) return;
  }
}

bool Program::examine() {
  struct stat status{};
  if (!can_run(path(), status)) return true;
  const File file(AT_FDCWD, path(), O_RDONLY);
  std::array<char, kScriptLineBytes> bytes{};
  std::string_view start(bytes.data(), file.read(bytes.data(), bytes.size(), 0));
  if (start.starts_with("#!")) {
    start.remove_prefix(2);
    while (start.starts_with(' ') || start.starts_with('\t')) start.remove_prefix(1);
    path_.assign({take_field(start, " \t\n")});
    return false;
  }
  if (!start.starts_with(ELFMAG))
    kind_ = Kind::Dynamic;  // it can't be read, or a shell will get it
  else if (bytes[EI_CLASS] == ELFCLASS64)
    kind_ = kind_of_elf<Elf64_Ehdr, Elf64_Phdr>(file);
  else
    kind_ = kind_of_elf<Elf32_Ehdr, Elf32_Phdr>(file);
  if (gains_privileges(path(), status)) kind_ = Kind::Privileged;
  return true;
}

bool Program::is_python() const {
  if (names_python(path())) return true;
  // A message that every CPython holds, and what a program imports from a shared one.
  constexpr std::string_view kMessage = "platform independent libraries <prefix>";
  constexpr std::string_view kImport = "Py_BytesMain";
  const File file(AT_FDCWD, path(), O_RDONLY);
  std::array<char, 4096> block{};
  for (size_t offset = 0; offset < kMostSearchedBytes; offset += block.size() - kMessage.size()) {
    const size_t size = file.read(block.data(), block.size(), offset);
    for (const std::string_view sign : {kMessage, kImport}) {
      if (memmem(block.data(), size, sign.data(), sign.size()) != nullptr) return true;
    }
    if (size < block.size()) break;
  }
  return false;
}

}  // namespace truestack::loader
