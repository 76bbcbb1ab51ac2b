#include "record/recorder.h"

#include <fmt/core.h>

#include <csignal>

#include "base/error.h"
#include "engines/bpf/bpf_sampler.h"
#include "engines/ticks/tick_sampler.h"
#include "model/copier.h"
#include "os/process/access.h"
#include "os/self/tuning.h"
#include "record/native_namer.h"
#include "source/keeper.h"

namespace truestack {
namespace {

constexpr int64_t kFlushEveryNs = 500 * kMillisecond;
constexpr int64_t kOrphanSearchEveryNs = 10 * kMillisecond;
constexpr int64_t kDeathSearchEveryNs = 5 * kMillisecond;

// Of a rolling recording: a few megabytes.
constexpr size_t kRowsBeforeRenewal = 100'000;

// A thread or process counts for many, because all of them are visited at each flush.
size_t count_rows(const Profile& profile) {
  const Stacks& stacks = profile.stacks;
  return stacks.string_count() + stacks.frame_count() + stacks.stack_count() +
         20 * (profile.threads.size() + profile.processes.size());
}

std::unique_ptr<Sampler> make_sampler(Session& session) {
  if (session.options.engine == Engine::Bpf)
    return std::make_unique<BpfSampler>(session, *session.options.kernel);
  return std::make_unique<TickSampler>(session);
}

}  // namespace

Recorder::Recorder(const RecordOptions& options, Profile& profile, Sink& sink)
    : deaths_(profile, sink),
      session_{options, profile, deaths_, &deaths_},
      sampler_(make_sampler(session_)) {
  if (options.native) session_.native = std::make_shared<NativeNamer>(profile, options.debuginfod);
  profile.format = "truestack";
  profile.info.period_ns = options.period_ns;
  profile.info.has_times = true;
  profile.info.engine = name_of(options.engine);
  profile.info.quality = {0, 0, 0, 0, 0, 0, 0};
}

void Recorder::record(pid_t pid) {
  root_ = pid;
  session_.profile.info.command = command_line(pid);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGTSTP}) catch_signal(signal);
  if (!is_ignored(SIGHUP)) catch_signal(SIGHUP);
  tune_self_for_sampling();
  sampler_->follow(root_, true);
  wait_for_python();
  run();
}

void Recorder::record(Child& child) {
  child_ = &child;
  root_ = child.pid();
  session_.tracer.leave_exit_of(root_);
  deaths_.watch_launched(root_);
  tune_self_for_sampling();
  sampler_->follow(root_, false);
  run();
}

// A script may start a program and attach to it at once.
void Recorder::wait_for_python() {
  constexpr int64_t kPatienceNs = 500 * kMillisecond;
  const int64_t start = now_ns();
  for (int64_t now = start; sampler_->look(now), !session_.has_read_python; now = now_ns()) {
    const int64_t patience = session_.locator.has_seen_python() && session_.obstacles.empty()
                                 ? 4 * kPatienceNs
                                 : kPatienceNs;
    if (now - start > patience || should_end()) {
      if (!session_.obstacles.empty()) throw Error(session_.obstacles.front());
      throw Error(
          fmt::format("process {} ({}) is not running Python, and neither are its descendants. "
                      "Find the right pid with: pgrep -a python",
                      root_, session_.profile.info.command));
    }
    sleep_until(now + kMillisecond);
  }
}

void Recorder::run() {
  const RecordOptions& options = session_.options;
  start_ns_ = sampler_->start();
  session_.profile.info.start_unix_ns = unix_now_ns() - (now_ns() - start_ns_);
  const int64_t end = options.duration_ns ? start_ns_ + *options.duration_ns : INT64_MAX;
  int64_t next_flush = start_ns_;

  for (int64_t now = start_ns_; now < end && !should_end();) {
    if (now >= next_death_search_ns_) {
      deaths_.look();
      next_death_search_ns_ = now + kDeathSearchEveryNs;
    }
    follow_orphans(now);
    now = sampler_->advance(end);
    if (session_.native) session_.native->advance(now);
    if (now >= next_flush && session_.has_read_python) {
      flush(std::min(now, end), false);
      next_flush = next_flush_after(now);
    }
    if (rolling_) renew_if_grown();
    if (between_ticks_ && !between_ticks_()) break;
  }
  flush(std::min(now_ns(), end), true);
  conclude();
}

bool Recorder::should_end() {
  while (const auto signal = take_signal()) {
    const int number = signal->number;
    if (child_ != nullptr) {
      child_->pass_on(*signal);
      child_needs_poll_ = true;
      is_interrupted_ = is_interrupted_ || number == SIGINT || number == SIGTERM;
    } else if (number == SIGTSTP) {
      suspend_self(number);
    } else {
      is_interrupted_ = true;
    }
  }
  if (child_ != nullptr)
    return is_interrupted_ || (std::exchange(child_needs_poll_, false) && child_->poll());
  return is_interrupted_ || sampler_->has_exited(root_);
}

void Recorder::follow_orphans(int64_t now) {
  if (child_ == nullptr || now < next_orphan_search_ns_) return;
  next_orphan_search_ns_ = now + (kernel_lists_children() ? kOrphanSearchEveryNs : kFlushEveryNs);
  child_needs_poll_ = true;  // a stop raises no SIGCHLD, or each of ours would
  for (const pid_t orphan : child_->orphans()) sampler_->follow(orphan, false);
}

void Recorder::flush(int64_t now, bool is_last) {
  if (is_last) deaths_.look();
  sampler_->flush(now, is_last);
  if (rolling_ && session_.native) {
    // This waits in line behind the samples that still lack names.
    session_.native->add(std::make_shared<MergedStack>(),
                         [this, now](StackId) { settled_ns_ = now - start_ns_; });
  } else {
    settled_ns_ = now - start_ns_;
  }
  if (session_.native && is_last) wait_for_names();
  if (session_.native) session_.native->advance(now);
  if (is_last || !session_.native || !session_.native->holds_samples())
    settle_ended_processes(is_last);
  Info& info = session_.profile.info;
  info.duration_ns = now - start_ns_;
  info.quality.stops = session_.tracer.stops();
  info.quality.stopped_ns = static_cast<uint64_t>(session_.tracer.stopped_ns());
  if (session_.has_read_python) session_.sink.flush();
  if (rolling_) rolling_->on_settled(settled_ns_);
}

void Recorder::settle_ended_processes(bool is_last) {
  if (child_ != nullptr && child_->fatal_signal() != 0)
    deaths_.note_exit(root_, child_->fatal_signal());
  for (const Death& death : deaths_.take_deaths(is_last)) {
    if (on_death_) on_death_(death);
  }
  if (session_.options.source) session_.options.source->forget_dismissed();
}

int64_t Recorder::next_flush_after(int64_t now) const {
  if (!rolling_) return now + kFlushEveryNs;
  return now + std::min(kFlushEveryNs, rolling_->every_ns - (now - start_ns_) % rolling_->every_ns);
}

void Recorder::renew_if_grown() {
  Profile& profile = session_.profile;
  if (count_rows(profile) < kRowsBeforeRenewal + 2 * rows_after_renewal_ ||
      (session_.native && session_.native->holds_samples()))
    return;
  session_.sink.flush();  // the last chance to see the names of threads that are gone
  const Profile old{.stacks = std::exchange(profile.stacks, {}),
                    .processes = std::exchange(profile.processes, {}),
                    .threads = std::exchange(profile.threads, {}),
                    .tasks = std::exchange(profile.tasks, {})};
  ProfileCopier keep(old, profile);
  sampler_->renew(keep);
  deaths_.renew(keep);
  if (session_.native) session_.native->forget_ids();
  rolling_->on_renewed(keep);
  rows_after_renewal_ = count_rows(profile);
}

// Ctrl-C ends a long wait, but not at once: the signal that ends a recording often comes twice.
void Recorder::wait_for_names() {
  const int64_t deaf_until = now_ns() + 2 * kSecond;
  const bool was_interrupted = is_interrupted_;
  session_.native->finish([&] {
    is_interrupted_ = false;
    should_end();
    return is_interrupted_ && now_ns() > deaf_until;
  });
  is_interrupted_ = was_interrupted;
}

void Recorder::conclude() {
  if (!session_.has_read_python) {
    if (!session_.obstacles.empty()) throw Error(session_.obstacles.front());
    if (!session_.locator.has_seen_python()) {
      throw Error(
          "no Python was seen in the command or its descendants, so nothing was recorded. Give a "
          "command that runs CPython.");
    }
  }
  std::vector<std::string>& warnings = session_.profile.warnings;
  for (const std::string& obstacle : session_.obstacles)
    warnings.push_back("a process was left out: " + obstacle);
  if (session_.spared_samples != 0) {
    warnings.push_back(
        fmt::format("{} read as by the peek engine, because a stop could have cut a long write "
                    "short or made epoll_wait fail.",
                    format_count(session_.spared_samples, "sample was", "samples were")));
  }
  if (session_.refused_stops != 0) {
    warnings.push_back(
        fmt::format("{} read as by the peek engine, because the thread could not be traced. Is a "
                    "debugger attached?",
                    format_count(session_.refused_stops, "sample was", "samples were")));
  }
}

}  // namespace truestack
