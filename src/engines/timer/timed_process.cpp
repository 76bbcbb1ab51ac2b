#include "engines/timer/timed_process.h"

#include "os/process/access.h"

namespace truestack {
namespace {

// Of CPU time. The chance that a thread with a timer meets no tick in it is under one in a
// thousand.
constexpr int64_t kLongestSilenceNs = 70 * kMillisecond;
constexpr int64_t kExecCheckEveryNs = 20 * kMillisecond;
// A thread may be peeked at just as it forks or exits.
constexpr uint64_t kPeeksWorthAWord = 5;

}  // namespace

std::unique_ptr<TargetThread> TimedProcess::make_thread(pid_t tid) {
  return std::make_unique<Thread>(pid(), tid, period_ns());
}

bool TimedProcess::may_take(const Program::Heritage& heritage) {
  return !link_ && (python() == nullptr || program().heritage().identity == heritage.identity);
}

void TimedProcess::take(std::unique_ptr<AgentLink> link, const Program::Heritage& heritage) {
  link_ = std::move(link);
  label_ = label_of_process(pid(), heritage.command);
  for (const auto& [tid, each] : threads()) static_cast<Thread&>(*each).peeks = 0;
  peeks_ = 0;
  if (python() == nullptr) inherit(heritage, link_->channel().parent_pid());
}

// The program may have overwritten its identity, or forbidden us to read it.
bool TimedProcess::is_replaced(int64_t now) {
  if (!link_) return has_called_exec();
  if (!has_called_exec()) {
    is_readable_ = is_readable_ || program().is_intact();
    return false;
  }
  if (now < next_exec_check_ns_) return false;
  next_exec_check_ns_ = now + kExecCheckEveryNs;
  if (link_->is_left_behind(live_tid())) return true;
  const bool is_readable = !why_unreadable(live_tid());
  if (has_memory(live_tid())) is_readable_ = is_readable;
  return false;
}

bool TimedProcess::samples_itself(PolledThread& thread) {
  if (!link_ || link_->channel().has_retired()) return false;
  std::optional<int64_t>& heard = static_cast<Thread&>(thread).heard_at_cpu_ns;
  if (!heard) heard = thread.activity.cpu_time_ns();
  return thread.activity.cpu_time_ns() - *heard < kLongestSilenceNs + 2 * period_ns();
}

void TimedProcess::note_peek(PolledThread& thread, uint64_t ticks) {
  static_cast<Thread&>(thread).peeked_ticks += ticks;
  ++static_cast<Thread&>(thread).peeks;
  ++peeks_;
  if (label_.empty()) label_ = label_of_process(pid(), command_line(pid()));
}

void TimedProcess::add_sample(const OwnSample& sample, int64_t now) {
  auto& thread = static_cast<Thread&>(this->thread(sample.tid));
  thread.heard_at_cpu_ns.reset();
  // It was seen from outside meanwhile, as in a long system call.
  const uint64_t counted = std::exchange(thread.peeked_ticks, 0);
  peeks_ -= std::exchange(thread.peeks, 0);
  const uint64_t ticks = sample.ticks - std::min(sample.ticks, counted);
  if (ticks == 0) return;

  const int64_t time_ns = now - start_ns_ - static_cast<int64_t>(ticks) * period_ns();
  end_standing(thread, time_ns);
  if (thread.sink->take(sample.reading, now))
    thread.sink->weigh(ticks, thread.in_order(time_ns), ThreadSink::Counted::OnCpu);
  else
    thread.sink->weigh_frameless(ticks, thread.in_order(time_ns));
}

void TimedProcess::drain(int64_t start_ns, int64_t end_ns) {
  start_ns_ = start_ns;
  end_ns_ = end_ns;
  if (!link_) return;
  const int64_t before = now_ns();
  link_->channel().drain(python()->runtime().layout, program().memory(),
                         [&](const OwnSample& each) {
                           // In a time namespace, the target's clock is far from ours. The sample
                           // is recent all the same.
                           const bool is_on_our_clock =
                               each.time_ns >= drained_ns_ - kSecond && each.time_ns <= now_ns();
                           const int64_t taken_ns = is_on_our_clock ? each.time_ns : before;
                           if (taken_ns >= start_ns && taken_ns < end_ns)
                             add_sample(each, taken_ns);
                         });
  drained_ns_ = before;
}

void TimedProcess::finish(uint64_t next_tick) {
  drain(start_ns_, end_ns_);
  PolledProcess::finish(next_tick);
  if (link_) shortfall_.dropped += link_->channel().read(&timer::Header::dropped);
  if (peeks_ >= kPeeksWorthAWord) shortfall_.peeked.add(label_);
  if (!is_readable_) shortfall_.unreadable.add(label_);
}

}  // namespace truestack
