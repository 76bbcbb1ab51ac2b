#include "target/program.h"

#include <elf.h>

namespace truestack {

void Program::read_through(pid_t tid) {
  memory_.read_through(tid_ = tid);
  if (native_) native_->space().read_through(tid);
}

bool Program::read_identity() {
  constexpr size_t kIdentityBytes = 16;
  if (!identity_.empty()) return true;
  identity_at_ = {auxiliary_value(tid_, AT_RANDOM), kIdentityBytes};
  identity_ = memory_.bytes(identity_at_).value_or("");
  return !identity_.empty();
}

bool Program::is_replaced() {
  if (identity_.empty() || is_intact()) return false;
  // A thread that is exiting has no memory to read, and no auxiliary vector either. A process that
  // has gained privileges hides both, but still has memory.
  return auxiliary_value(tid_, AT_RANDOM) != Address::Null || has_memory(tid_);
}

bool Program::find_python(Search search) {
  std::vector<Mapping> mappings = file_mappings(tid_);
  std::optional<Runtime> runtime = target_.locator.locate(mappings, memory_, false);
  if (!runtime && search != Search::Nowhere && !mappings.empty()) {
    const std::string executable = mappings.front().file_id;
    if (search == Search::InExecutable)
      std::erase_if(mappings, [&](const Mapping& each) { return each.file_id != executable; });
    runtime = target_.locator.locate(mappings, memory_, true);
  }
  if (runtime) start_python(std::move(*runtime), nullptr);
  return python_ != nullptr;
}

void Program::start_python(Runtime runtime, const NativeStacks* parent) {
  python_ = std::make_unique<PythonProcess>(std::move(runtime), memory_);
  if (target_.library != nullptr) {
    native_ =
        std::make_shared<NativeStacks>(*target_.library, memory_, tid_, python_->runtime(), parent);
  }
}

Program::Heritage Program::heritage() const {
  return {python_->runtime(), identity_at_, identity_, command_line(pid_), native_};
}

void Program::inherit(const Heritage& heritage, pid_t parent_pid) {
  identity_at_ = heritage.identity_at;
  identity_ = heritage.identity;
  if (!heritage.command.empty()) inherited_ = {parent_pid, heritage.command};
  start_python(heritage.runtime, heritage.native.get());
}

Program::Origin Program::origin() {
  if (inherited_ && !is_intact()) return *inherited_;
  return {static_cast<pid_t>(status_number(read_proc(pid_, "status"), "PPid")), command_line(tid_)};
}

}  // namespace truestack
