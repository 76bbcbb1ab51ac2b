#include "native/core/core_file.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/user.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/quantity.h"
#include "native/elf/elf_file.h"
#include "native/elf/regular_file.h"
#include "os/io/file_status.h"
#include "os/memory/view.h"

namespace truestack {
namespace {

#ifdef __x86_64__
constexpr uint16_t kOwnMachine = EM_X86_64;
#else
constexpr uint16_t kOwnMachine = EM_AARCH64;
#endif

constexpr uint64_t kMaxNoteBytes = 1024 * 1024 * 1024;
constexpr uint64_t kMaxSegments = 4 * 1024 * 1024;

[[noreturn]] void refuse_other_file(const std::string& path, std::string_view start) {
  for (const std::string_view magic : {"\x28\xB5\x2F\xFD", "\x04\x22\x4D\x18", "\x1F\x8B",
                                       "\xFD"
                                       "7zXZ"}) {
    if (!start.starts_with(magic)) continue;
    throw Error(
        fmt::format("{} is compressed. Unpack it first; for a core that systemd has kept, "
                    "run: coredumpctl dump PID -o core",
                    path));
  }
  if (start.starts_with("ProblemType:"))
    throw Error(fmt::format("{} is an Apport report. Get its CoreDump with apport-unpack.", path));
  if (start.empty()) {
    throw Error(
        fmt::format("{} is empty: the core was cut off. Check 'ulimit -c' and the free "
                    "space where it is written.",
                    path));
  }
  throw Error(
      fmt::format("{} is not a core file. Make one of a running process with: gcore PID", path));
}

}  // namespace

CoreFile::CoreFile(const std::string& path) : path_(path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    throw Error(fmt::format("{} is not a regular file. Save the core to a file first.", path));
  file_ = open_regular_file(path);
  if (!file_) throw Error(fmt::format("cannot read {}: {}", path, describe_errno(errno)));
  size_ = static_cast<uint64_t>(status.st_size);
  modified_unix_ns_ = unix_ns(status.st_mtim);
  read_segments();
  if (!threads_.empty() && !files_.empty()) return;
  throw Error(why_incomplete().value_or(
      fmt::format("{} is damaged: it doesn't list the process's threads and files.", path)));
}

bool CoreFile::read(uint64_t offset, void* to, size_t size) const {
  return offset <= size_ && size <= size_ - offset &&
         std::cmp_equal(pread(file_.get(), to, size, static_cast<off_t>(offset)), size);
}

std::optional<std::string> CoreFile::why_incomplete() const {
  if (size_ >= stated_size_) return std::nullopt;
  return fmt::format(
      "{} is cut off: it has {} of at least {}. Copy it again if it is a copy, or else raise "
      "'ulimit -c' and check the free space where cores are written.",
      path_, format_count(size_, "byte", "bytes"), format_count(stated_size_));
}

void CoreFile::read_segments() {
  const std::string start = read_part(file_, 0, sizeof(Elf64_Ehdr));
  if (!start.starts_with(ELFMAG)) refuse_other_file(path_, start);
  stated_size_ = sizeof(Elf64_Ehdr);
  if (size_ < stated_size_) return;
  const auto header = View(start).get<Elf64_Ehdr>(0);
  if (header.e_type != ET_CORE) refuse_other_file(path_, start);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kOwnMachine) {
    throw Error(
        fmt::format("{} is from another kind of CPU. Read it on a machine of that kind.", path_));
  }

  // A count that doesn't fit the header is in the first section's.
  uint64_t count = header.e_phnum;
  if (Elf64_Shdr first{}; count == PN_XNUM && read(header.e_shoff, &first, sizeof first))
    count = std::min<uint64_t>(first.sh_info, kMaxSegments);
  std::vector<Elf64_Phdr> entries(count);
  stated_size_ = header.e_phoff + count * sizeof(Elf64_Phdr);
  if (!read(header.e_phoff, entries.data(), count * sizeof(Elf64_Phdr))) return;
  for (const Elf64_Phdr& entry : entries) {
    if (entry.p_filesz != 0) stated_size_ = std::max(stated_size_, entry.p_offset + entry.p_filesz);
    if (entry.p_type == PT_LOAD) {
      segments_.push_back({{Address{entry.p_vaddr}, entry.p_memsz},
                           entry.p_offset,
                           std::min(entry.p_filesz, entry.p_memsz),
                           (entry.p_flags & PF_W) != 0,
                           (entry.p_flags & PF_X) != 0});
    } else if (entry.p_type == PT_NOTE && threads_.empty() &&
               entry.p_filesz <= std::min(size_, kMaxNoteBytes)) {
      std::string notes(entry.p_filesz, '\0');
      if (read(entry.p_offset, notes.data(), notes.size())) read_notes(notes);
    }
  }
  std::ranges::sort(segments_, {}, [](const Segment& each) { return each.range.start; });
}

void CoreFile::read_notes(std::string_view notes) {
  while (const auto note = take_note(notes)) {
    if (note->owner.starts_with("CORE") || note->owner.starts_with("LINUX"))
      read_note(note->type, note->content);
  }
}

// A thread's other notes follow its status.
void CoreFile::read_note(uint32_t type, std::string_view content) {
  const View view(content);
  if (type == NT_PRSTATUS && content.size() >= sizeof(elf_prstatus)) {
    threads_.push_back({view.get<elf_prstatus>(0)});
#ifdef __x86_64__
    threads_.back().thread_pointer =
        view.pointer(offsetof(elf_prstatus, pr_reg) + offsetof(user_regs_struct, fs_base));
#endif
  } else if (type == NT_SIGINFO && !threads_.empty()) {
    threads_.back().signal = view.get<siginfo_t>(0);
  } else if (type == NT_PRPSINFO) {
    process_ = view.get<elf_prpsinfo>(0);
  } else if (type == NT_FILE) {
    read_file_note(content);
  } else if (type == NT_AUXV) {
    auxiliary_ = content;
  }
}

// A count and a page size; for each mapping its start, end and first page; then the paths.
void CoreFile::read_file_note(std::string_view content) {
  constexpr int64_t kHeaderBytes = 2 * kPointerSize;
  constexpr int64_t kEntryBytes = 3 * kPointerSize;
  const View view(content);
  const auto count = view.get<uint64_t>(0);
  if (count > content.size() || kHeaderBytes + count * kEntryBytes > content.size()) return;
  std::string_view paths = content.substr(kHeaderBytes + count * kEntryBytes);
  for (int64_t i = 0; std::cmp_less(i, count) && !paths.empty(); ++i) {
    const int64_t entry = kHeaderBytes + i * kEntryBytes;
    const Address start = view.pointer(entry);
    const std::string path(take_until(paths, '\0'));
    files_.push_back({
        .range = {start, view.pointer(entry + kPointerSize) - start},
        .file_offset =
            view.get<uint64_t>(entry + 2 * kPointerSize) * view.get<uint64_t>(kPointerSize),
        .file_id = path,
        .path = path,
    });
  }
  std::ranges::sort(files_, {}, [](const Mapping& each) { return each.range.start; });
}

Address CoreFile::auxiliary_value(uint64_t type) const {
  return truestack::auxiliary_value(auxiliary_, type);
}

}  // namespace truestack
