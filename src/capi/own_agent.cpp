#include "capi/own_agent.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "agent/loader/journal.h"
#include "agent/timer/abi.h"

namespace truestack::capi {
namespace {

void* agent_library = nullptr;

template <typename Function>
Function* agent_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(agent_library, name));
}

}  // namespace

bool OwnAgent::start(const std::string& folder) {
  const auto path = std::filesystem::path(folder).replace_filename(loader::kLoaderName);
  if (agent_library == nullptr) agent_library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (agent_library == nullptr) {
    dlerror();  // the program must not find a failure of ours there
    return false;
  }
  pid_ = getpid();
  return agent_function<timer::Start>(timer::kStartName)(agent_library, folder.c_str());
}

void OwnAgent::stop() {
  if (std::exchange(pid_, 0) == getpid()) agent_function<timer::Stop>(timer::kStopName)();
}

}  // namespace truestack::capi
