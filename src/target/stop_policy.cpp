#include "target/stop_policy.h"

#include "os/process/tracer.h"

namespace truestack {

void StopPolicy::note_call(const ThreadActivity& thread, const BlockedCall& call, bool is_retried) {
  if (thread.state() != RunState::Sleeping) return;
  const bool is_fragile = fails_when_woken(call.number) && !is_retried;
  if (ends_early_when_woken(call) || (is_fragile && !Tracer::kMendsCalls))
    unstoppable_.insert(thread.tid());
  if (is_fragile && !thread.blocks_ignored_signals()) fragile_.insert(thread.tid());
}

bool StopPolicy::may_stop(pid_t tid, bool has_children) const {
  if (unstoppable_.contains(tid)) return false;
  // The kernel drops an ignored signal at once, unless the thread that it is addressed to is
  // traced: the main thread, or for SIGCHLD the parent. If that one is stopped, another is woken in
  // its place, and we are not attached to mend that one's call.
  const bool is_addressed = tid == pid_ || has_children;
  return !is_addressed || fragile_.size() == fragile_.count(tid);
}

}  // namespace truestack
