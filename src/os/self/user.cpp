#include "os/self/user.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/text_fields.h"
#include "os/process/proc.h"
#include "os/self/environment.h"

namespace truestack {
namespace {

constexpr uid_t kNobody = 65534;
constexpr uint32_t kOverFiles = 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH;

// The real, effective and saved ids come first.
uint32_t id_for_files(std::string_view ids) {
  for (int skipped = 0; skipped < 3; ++skipped) take_number(ids);
  return static_cast<uint32_t>(take_number(ids));
}

// Capabilities count only in the namespace that gave them.
bool shares_user_namespace(pid_t pid) {
  struct stat ours{};
  struct stat theirs{};
  if (stat("/proc/self/ns/user", &ours) != 0) return true;  // the kernel has only one
  return stat(fmt::format("/proc/{}/ns/user", pid).c_str(), &theirs) == 0 &&
         ours.st_ino == theirs.st_ino;
}

Account account_of(uid_t uid, gid_t gid) {
  constexpr int kMostGroups = 65536;
  Account account{{uid, gid, {gid}}};
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(size_t{1} << 16U);
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) return account;
  account.name = entry.pw_name;
  account.home = entry.pw_dir;
  int count = kMostGroups;
  std::vector<gid_t> groups(kMostGroups);
  if (getgrouplist(entry.pw_name, gid, groups.data(), &count) > 0)
    account.user.groups.assign(groups.begin(), groups.begin() + count);
  return account;
}

// As after `sudo -s`, `sudo -i` or `sudo su -`.
bool is_in_root_shell() {
  const std::string line = environment_variable("SUDO_COMMAND");
  std::string_view command = line;
  const std::string_view program = base_name(take_word(command));
  constexpr std::string_view kShells = " ash bash csh dash fish ksh sh su tcsh zsh ";
  if (kShells.find(fmt::format(" {} ", program)) == std::string_view::npos) return false;
  return std::ranges::all_of(split_fields(command, ' '), [](std::string_view word) {
    return word == "-" || word == "-l" || word == "-i" || word == "--login" || word == "root";
  });
}

// The C library's own function would change all threads.
bool set_groups_of_thread(const std::vector<gid_t>& groups) {
  return syscall(SYS_setgroups, groups.size(), groups.data()) == 0;
}

void transfer_capabilities(long call, __user_cap_data_struct* capabilities) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  syscall(call, &header, capabilities);
}

const User& own_user() {
  static const User own = user_of(getpid()).value_or(User{geteuid(), getegid()});
  return own;
}

void change_ids(const User& from, const User& to) {
  if (from.groups != to.groups) set_groups_of_thread(to.groups);
  if (from.gid != to.gid) setfsgid(to.gid);
  if (from.uid != to.uid) setfsuid(to.uid);
}

}  // namespace

User nobody() { return {kNobody, kNobody}; }

std::optional<User> user_of(pid_t pid) {
  const std::string status = read_proc(pid, "status");
  if (status_field(status, "Uid").empty()) return std::nullopt;
  User user{id_for_files(status_field(status, "Uid")), id_for_files(status_field(status, "Gid"))};
  for (std::string_view groups = status_field(status, "Groups"); !trim(groups).empty();)
    user.groups.push_back(parse_integer<gid_t>(take_word(groups)).value_or(kNobody));
  if (shares_user_namespace(pid)) user.capabilities = status_number(status, "CapEff", 16);
  return user;
}

User user_with(uid_t uid, gid_t gid) {
  User user = uid == geteuid() ? own_user() : account_of(uid, gid).user;
  user.capabilities = uid == 0 ? kOverFiles : 0;
  return user;
}

const std::optional<Account>& sudo_caller() {
  static const auto caller = []() -> std::optional<Account> {
    const auto uid = parse_integer<uid_t>(environment_variable("SUDO_UID"));
    const auto gid = parse_integer<gid_t>(environment_variable("SUDO_GID"));
    if (geteuid() != 0 || uid.value_or(0) == 0 || !gid || is_in_root_shell()) return std::nullopt;
    return account_of(*uid, *gid);
  }();
  return caller;
}

bool become(const Account& account) {
  for (const char* name : {"SUDO_COMMAND", "SUDO_GID", "SUDO_HOME", "SUDO_UID", "SUDO_USER"})
    unsetenv(name);
  if (!account.name.empty()) {
    setenv("USER", account.name.c_str(), 1);
    setenv("LOGNAME", account.name.c_str(), 1);
    // Any other home was asked for, as with `sudo -E` or `sudo HOME=...`.
    if (environment_variable("HOME") == account_of(0, 0).home)
      setenv("HOME", account.home.c_str(), 1);
  }
  const User& user = account.user;
  return set_groups_of_thread(user.groups) && setgid(user.gid) == 0 && setuid(user.uid) == 0;
}

void give_to_caller(int fd) {
  // It stays root's where the file system has no owners, or doesn't let root give files away.
  if (const auto& caller = sudo_caller())
    std::ignore = fchownat(fd, "", caller->user.uid, caller->user.gid, AT_EMPTY_PATH);
}

int make_folders(const std::string& path) {
  std::filesystem::path folder;
  for (const std::filesystem::path& part : std::filesystem::path(path)) {
    folder /= part;
    if (std::error_code ignored; std::filesystem::exists(folder, ignored)) continue;
    if (mkdir(folder.c_str(), 0777) == 0) {
      give_to_caller(
          Descriptor(open(folder.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)).get());
    } else if (errno != EEXIST) {
      return errno;
    }
  }
  return 0;
}

FileRights::FileRights(const User& user) : user_(user) {
  constexpr uint32_t kOverIds = 1U << CAP_SETUID | 1U << CAP_SETGID;
  const User& own = own_user();
  const auto surplus = static_cast<uint32_t>(own.capabilities & kOverFiles & ~user.capabilities);
  changes_ids_ = (own.capabilities & kOverIds) == kOverIds;
  // A process with our own uid could read our files in any case, whatever its groups.
  are_taken_ = user.uid == own.uid;
  // A service's filter of system calls may kill for any of those below.
  if (surplus == 0 && (are_taken_ || !changes_ids_)) return;
  transfer_capabilities(SYS_capget, own_capabilities_.emplace().data());
  if (changes_ids_) {
    change_ids(own, user);
    // Given -1, it only tells the id that is in force.
    const auto in_force = static_cast<uid_t>(setfsuid(static_cast<uid_t>(-1)));
    are_taken_ = in_force == user.uid;
  }
  Capabilities fewer = *own_capabilities_;
  fewer[0].effective &= ~surplus;
  transfer_capabilities(SYS_capset, fewer.data());
}

FileRights::~FileRights() {
  if (!own_capabilities_) return;
  if (changes_ids_) change_ids(user_, own_user());
  transfer_capabilities(SYS_capset, own_capabilities_->data());
}

}  // namespace truestack
