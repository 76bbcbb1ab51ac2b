#include "native/elf/target_root.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "os/io/file_status.h"

namespace truestack {
namespace {

bool is_same_as_ours(pid_t pid, std::string_view name) {
  struct stat ours{};
  struct stat theirs{};
  return stat(fmt::format("/proc/self/{}", name).c_str(), &ours) == 0 &&
         stat(fmt::format("/proc/{}/{}", pid, name).c_str(), &theirs) == 0 &&
         is_same_file(ours, theirs);
}

}  // namespace

std::shared_ptr<const TargetRoot> TargetRoot::of(pid_t pid) {
  if (is_same_as_ours(pid, "root") && is_same_as_ours(pid, "ns/mnt")) return nullptr;
  Descriptor folder(open(fmt::format("/proc/{}/root", pid).c_str(), O_PATH | O_CLOEXEC));
  if (!folder) return nullptr;
  auto root = std::make_shared<TargetRoot>(fmt::format("/proc/self/fd/{}", folder.get()));
  root->folder_ = std::move(folder);
  return root;
}

}  // namespace truestack
