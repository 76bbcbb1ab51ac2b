#include "os/process/proc.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "base/secrets.h"
#include "os/memory/memory.h"
#include "os/memory/view.h"

namespace truestack {
namespace {

// /proc gives at most a page a call, and ends a page at a whole record, which is far shorter than
// half of one. So a short read is the last, which saves the call that would find the end.
std::optional<std::string_view> read_from_start(int fd, std::string& buffer) {
  for (size_t size = 0;;) {
    if (buffer.size() < size + kPageBytes) buffer.resize(2 * (size + kPageBytes));
    const ssize_t got = pread(fd, &buffer[size], buffer.size() - size, static_cast<off_t>(size));
    if (got < 0) return std::nullopt;
    size += static_cast<size_t>(got);
    if (std::cmp_less(got, kPageBytes / 2)) return std::string_view(buffer).substr(0, size);
  }
}

std::string quote_for_shell(std::span<const std::string> arguments) {
  std::string line;
  for (const std::string& argument : arguments) {
    if (!line.empty()) line += ' ';
    // A mask is no pattern, and reads better without quotes.
    const bool is_plain =
        argument.find_first_of(" \t\n'\"\\$`;&|<>()?#") == std::string::npos &&
        (argument.find('*') == std::string::npos || argument.find("***") != std::string::npos);
    if (!argument.empty() && is_plain) {
      line += argument;
      continue;
    }
    line += '\'';
    for (const char c : argument) line += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    line += '\'';
  }
  return line;
}

// The program's own copy lies between the start of its stack and the text of its arguments. The
// pointers before it can't be counted off, because programs change them. But none is as small as
// the type of an entry, and only the entry AT_RANDOM has that type and points into this range.
std::string auxiliary_vector_on_stack(pid_t pid) {
  constexpr int kStackStartField = 28;
  constexpr int kArgumentsField = 48;
  constexpr size_t kLongest = 8 * 1024 * 1024;
  constexpr int64_t kEntryBytes = 2 * kPointerSize;
  const std::string stat = read_proc(pid, "stat");
  const Address start{stat_field(stat, kStackStartField)};
  const Range range{start, Address{stat_field(stat, kArgumentsField)} - start};
  if (range.size > kLongest) return "";
  const std::string stack = ProcessMemory(pid).bytes(range).value_or("");
  const View words(stack.data(), stack.size());
  const auto is_entry = [&](int64_t at) {
    const auto type = words.get<uint64_t>(at);
    return type != AT_NULL && type < kPageBytes;
  };
  for (int64_t at = 0; at < std::ssize(stack); at += kPointerSize) {
    if (words.get<uint64_t>(at) != AT_RANDOM || !range.contains(words.pointer(at + kPointerSize)))
      continue;
    int64_t first = at;
    while (first > kEntryBytes && is_entry(first - kEntryBytes)) first -= kEntryBytes;
    while (is_entry(at)) at += kEntryBytes;
    return stack.substr(static_cast<size_t>(first), static_cast<size_t>(at + kEntryBytes - first));
  }
  return "";
}

// The file admits only its owner, however much right we have to read the process.
std::string auxiliary_vector(pid_t pid) {
  if (const Descriptor file = open_proc(pid, "auxv")) return read_to_end(file).value_or("");
  return errno == EACCES ? auxiliary_vector_on_stack(pid) : "";
}

}  // namespace

std::vector<std::string> split_as_shell(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '\\' && quote != '\'' && at + 1 < line.size()) {
      words.back() += line[++at];
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (c != ' ' || quote != 0) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

bool descriptors_are_scarce(int fd) {
  constexpr rlim_t kReserve = 64;
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(fd) + kReserve > limit.rlim_cur;
}

Descriptor open_proc(pid_t pid, std::string_view name) {
  return Descriptor(open(fmt::format("/proc/{}/{}", pid, name).c_str(), O_RDONLY | O_CLOEXEC));
}

std::string read_file(const std::string& path) {
  return read_to_end(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC))).value_or("");
}

std::string read_proc(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name));
}

std::optional<std::string_view> ProcFile::read() {
  thread_local std::string buffer;
  const bool opening = !fd_;
  if (opening) fd_ = open_proc(pid_, name_);
  if (!fd_) return std::nullopt;
  const auto text = read_from_start(fd_.get(), buffer);
  if (opening && descriptors_are_scarce(fd_.get())) close();
  return text;
}

std::string_view status_field(std::string_view status, std::string_view key) {
  for (size_t at = status.find(key); at != std::string_view::npos; at = status.find(key, at + 1)) {
    std::string_view rest = status.substr(at + key.size());
    if ((at != 0 && status[at - 1] != '\n') || !rest.starts_with(':')) continue;
    rest.remove_prefix(1);
    skip_blanks(rest);
    return take_until(rest, '\n');
  }
  return {};
}

uint64_t status_number(std::string_view status, std::string_view key, int base) {
  std::string_view field = status_field(status, key);
  return take_number(field, base);
}

// The second field, the name, may hold anything.
uint64_t stat_field(std::string_view stat, int field) {
  size_t at = stat.rfind(')');
  for (int i = 2; i < field && at != std::string_view::npos; ++i) at = stat.find(' ', at + 1);
  if (at == std::string_view::npos) return 0;
  stat.remove_prefix(at);
  return take_number(stat);
}

pid_t innermost_id(std::string_view status, pid_t otherwise) {
  std::string_view ids = status_field(status, "NSpid");
  while (const uint64_t id = take_number(ids)) otherwise = static_cast<pid_t>(id);
  return otherwise;
}

bool has_memory(pid_t tid) { return !status_field(read_proc(tid, "status"), "VmSize").empty(); }

std::vector<pid_t> list_ids(const std::string& folder) {
  std::vector<pid_t> ids;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    std::string_view name = entry->d_name;
    if (const uint64_t id = take_number(name)) ids.push_back(static_cast<pid_t>(id));
  }
  std::ranges::sort(ids);
  return ids;
}

std::string join_command(std::span<const std::string> arguments) {
  return quote_for_shell(mask_arguments({arguments.begin(), arguments.end()}));
}

std::string masked_command(std::string_view line) {
  const std::vector<std::string> words = split_as_shell(line);
  const std::vector<std::string> masked = mask_arguments(words);
  return masked == words ? std::string(line) : quote_for_shell(masked);
}

std::vector<std::string> arguments_of(pid_t pid) {
  const std::string text = read_proc(pid, "cmdline");
  std::vector<std::string> arguments;
  // A process that sets its title pads it with zeros.
  for (auto rest = std::string_view(text).substr(0, text.find_last_not_of('\0') + 1);
       !rest.empty();) {
    arguments.emplace_back(take_until(rest, '\0'));
  }
  return arguments;
}

// It is cut only once it is masked: half a URL may hold a password that can't be recognised.
std::string command_line(pid_t pid) {
  const std::vector<std::string> arguments = arguments_of(pid);
  return (arguments.size() == 1 ? masked_command(arguments[0]) : join_command(arguments))
      .substr(0, kPageBytes);
}

std::string_view without_deletion_mark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  return path.ends_with(kMark) ? path.substr(0, path.size() - kMark.size()) : path;
}

std::vector<Mapping> all_mappings(pid_t pid) {
  std::vector<Mapping> mappings;
  const std::string text = read_proc(pid, "maps");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    Mapping mapping;
    mapping.range.start = Address{take_number(line, 16)};
    take_until(line, '-');
    mapping.range.size = Address{take_number(line, 16)} - mapping.range.start;
    skip_blanks(line);
    const std::string_view permissions = take_until(line, ' ');
    mapping.writable = permissions.find('w') != std::string_view::npos;
    mapping.executable = permissions.find('x') != std::string_view::npos;
    mapping.file_offset = take_number(line, 16);
    skip_blanks(line);
    const std::string_view device = take_until(line, ' ');
    const uint64_t inode = take_number(line);
    skip_blanks(line);
    mapping.path = line;
    if (line.starts_with('/')) mapping.file_id = fmt::format("{} {} {}", device, inode, line);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

std::vector<Mapping> file_mappings(pid_t pid) {
  std::vector<Mapping> mappings = all_mappings(pid);
  std::erase_if(mappings, [](const Mapping& mapping) { return mapping.file_id.empty(); });
  return mappings;
}

Address auxiliary_value(std::string_view vector, uint64_t type) {
  const View entries(vector);
  for (int64_t at = 0; at < std::ssize(vector); at += 2 * kPointerSize) {
    if (entries.get<uint64_t>(at) == type) return entries.pointer(at + kPointerSize);
  }
  return Address::Null;
}

Address auxiliary_value(pid_t pid, uint64_t type) {
  return auxiliary_value(auxiliary_vector(pid), type);
}

// A fork has its parent's auxiliary vector, which is full of random addresses.
std::optional<pid_t> forked_from(pid_t pid) {
  const std::string own = auxiliary_vector(pid);
  const auto parent = static_cast<pid_t>(status_number(read_proc(pid, "status"), "PPid"));
  return !own.empty() && auxiliary_vector(parent) == own ? std::optional(parent) : std::nullopt;
}

}  // namespace truestack
