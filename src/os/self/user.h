#pragma once

#include <linux/capability.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace truestack {

// What decides which files someone may open.
struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  uint64_t capabilities = 0;

  bool operator==(const User&) const = default;
};

// One who owns nothing, and so may read only what everyone may.
User nobody();

// Nothing if the process is gone.
std::optional<User> user_of(pid_t pid);

// For a process that is known only by its ids. Root is taken to have all its rights.
User user_with(uid_t uid, gid_t gid);

struct Account {
  User user;
  std::string name;  // empty if the system has no entry for the user
  std::string home;
};

// Who called sudo to run us as root. Nothing in a root shell, whose user means to be root.
const std::optional<Account>& sudo_caller();

// For the child of a fork, and for good. False with errno set if it fails.
bool become(const Account& account);

// Gives a new file or folder to the caller of sudo, if there is one.
void give_to_caller(int fd);

// Makes a folder and those above it, each for the caller of sudo. Returns an errno value, or 0.
int make_folders(const std::string& path);

// While it lives, this thread opens files with the user's rights, as far as we can take them on.
class FileRights {
 public:
  explicit FileRights(const User& user);
  FileRights(const FileRights&) = delete;
  FileRights& operator=(const FileRights&) = delete;
  ~FileRights();

  // If not, the kernel still judges by our own ids.
  bool are_taken() const { return are_taken_; }

 private:
  using Capabilities = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

  const User& user_;
  std::optional<Capabilities> own_capabilities_;  // nothing unless something was changed
  bool changes_ids_ = false;
  bool are_taken_ = false;
};

}  // namespace truestack
