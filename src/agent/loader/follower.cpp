#include "agent/loader/follower.h"

#include <algorithm>

namespace truestack::loader {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD";
constexpr std::string_view kSanitizer = "ASAN_OPTIONS";
// A program built with AddressSanitizer otherwise refuses to start after any preloaded library.
constexpr std::string_view kAnyOrder = "verify_asan_link_order=0:";
constexpr std::string_view kEnd("\0", 1);

size_t count_entries(char* const* list) {
  size_t count = 0;
  while (list != nullptr && list[count] != nullptr) ++count;
  return count;
}

size_t size_of(const char* text) { return text == nullptr ? 0 : std::strlen(text); }

// A list of entries with room for more.
class Entries {
 public:
  Entries(char** room, char* const* source) : begin_(room), end_(room + count_entries(source)) {
    for (char** each = begin_; each != end_; ++each) *each = *source++;
    *end_ = nullptr;
  }

  char** get() const { return begin_; }

  // Replaces all entries of that name, at the place of the first. Null only removes them.
  void set(std::string_view name, const char* entry) {
    char** kept = begin_;
    for (char** each = begin_; each != end_; ++each) {
      if (value_in(*each, name) == nullptr) {
        *kept++ = *each;
      } else if (entry != nullptr) {
        *kept++ = std::strcmp(*each, entry) == 0 ? *each : const_cast<char*>(entry);
        entry = nullptr;
      }
    }
    if (entry != nullptr) *kept++ = const_cast<char*>(entry);
    end_ = kept;
    *end_ = nullptr;
  }

 private:
  char** begin_;
  char** end_;
};

// As in `sudo python app.py`.
bool has_python_among(char* const* arguments) {
  for (; arguments != nullptr && *arguments != nullptr; ++arguments) {
    for (std::string_view rest = *arguments; !rest.empty();) {
      if (names_python(take_field(rest, " \t\n;&|"))) return true;
    }
  }
  return false;
}

char* write_sanitizer_options(std::string_view old, bool follows, char* end) {
  if (old.starts_with(kAnyOrder)) old.remove_prefix(kAnyOrder.size());
  if (!follows && old.empty()) return nullptr;
  for (const std::string_view part : {kSanitizer, {"="}, follows ? kAnyOrder : "", old, kEnd})
    end = append(end, part);
  return end;
}

}  // namespace

void Follower::begin(std::string_view folder, std::string_view defaults, Journal* journal) {
  folder_entry_.assign({kFolderVariable, "=", folder});
  find_library(kLoaderName, loader_);
  defaults_ = defaults;
  journal_ = journal;
  is_following_ = true;
}

void Follower::find_library(const char* name, Path& path) const {
  std::string_view parent = folder();
  parent.remove_suffix(last_part(parent).size());
  path.assign({parent, name});
}

size_t Follower::most_entries(char* const* environment) const {
  constexpr size_t kOwnEntries = 4;  // with the null at the end
  return count_entries(environment) + kOwnEntries +
         static_cast<size_t>(std::ranges::count(defaults_, '\0'));
}

size_t Follower::room_for(char* const* environment) const {
  constexpr size_t kOwnBytes = 64;  // the names, and kAnyOrder
  return most_entries(environment) * sizeof(char*) + kOwnBytes + size_of(loader_.get()) +
         size_of(find_variable(environment, kPreload)) +
         size_of(find_variable(environment, kSanitizer));
}

Cause Follower::obstacle_for(const Program& program) const {
  if (program.kind() == Program::Kind::Foreign) return Cause::Foreign;
  if (program.kind() == Program::Kind::Privileged) return Cause::Privileged;
  // As after chroot, or under a /tmp of its own.
  if (syscall(SYS_faccessat, AT_FDCWD, loader_.get(), R_OK) != 0 ||
      syscall(SYS_faccessat, AT_FDCWD, folder(), X_OK) != 0)
    return Cause::OutOfReach;
  return Cause::None;
}

// Returns the end of the entry, or null if there is to be none.
char* Follower::write_preload(const char* old, bool follows, char* end) const {
  std::string_view others = old == nullptr ? "" : old;
  bool has_others = old != nullptr;
  end = append(append(end, kPreload), "=");
  // A process has one loader: under an outer truestack, the inner one's. The rest stays as it was.
  if (const size_t name = others.find(kLoaderName); name != std::string_view::npos) {
    const size_t before = others.find_last_of(": ", name);
    const bool is_first = before == std::string_view::npos;
    end = append(end, {others.begin(), others.begin() + (is_first ? 0 : before)});
    others.remove_prefix(name + std::strlen(kLoaderName));
    has_others = !is_first || !others.empty();
    if (is_first && has_others) others.remove_prefix(1);
  }
  end = append(end, others);
  if (follows) end = append(append(end, has_others ? ":" : ""), loader_.get());
  return follows || has_others ? append(end, kEnd) : nullptr;
}

void Follower::note_unseen_python(const Program& program, char* const* arguments,
                                  Cause obstacle) const {
  if (obstacle == Cause::None) {
    // It has no dynamic linker to read the variables, and passes them on to what it starts.
    if (program.kind() == Program::Kind::Static && program.is_python())
      note(Cause::Static, program.path());
  } else if (program.kind() != Program::Kind::Absent &&
             (obstacle == Cause::OutOfReach || has_python_among(arguments) ||
              program.is_python())) {
    note(obstacle, program.path());
  }
}

char** Follower::environment_for(const Program& program, char* const* arguments,
                                 char* const* environment, void* room) const {
  const Cause obstacle = obstacle_for(program);
  if (journal_ != nullptr) note_unseen_python(program, arguments, obstacle);
  return rewrite(environment, obstacle == Cause::None, room);
}

char** Follower::rewrite(char* const* environment, bool follows, void* room) const {
  Entries entries(static_cast<char**>(room), environment);
  const char* preload = find_variable(environment, kPreload);
  const char* options = find_variable(environment, kSanitizer);
  if (!follows && (preload == nullptr || std::strstr(preload, kLoaderName) == nullptr))
    return entries.get();

  char* text = reinterpret_cast<char*>(entries.get() + most_entries(environment));
  char* end = write_preload(preload, follows, text);
  entries.set(kPreload, end == nullptr ? nullptr : text);
  if (end != nullptr) text = end;
  end = write_sanitizer_options(options == nullptr ? "" : options, follows, text);
  entries.set(kSanitizer, end == nullptr ? nullptr : text);
  entries.set(kFolderVariable, follows ? folder_entry_.get() : nullptr);
  for (std::string_view rest = defaults_; follows && !rest.empty();) {
    std::string_view entry = take_field(rest, kEnd);
    const char* whole = entry.data();
    const std::string_view name = take_field(entry, "=");
    if (size_of(find_variable(environment, name)) == 0) entries.set(name, whole);
  }
  return entries.get();
}

}  // namespace truestack::loader
