#include "record/books/books.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "os/self/clock.h"

namespace truestack {
namespace {

// Readings and searches are paced by their cost, to a thousandth of a CPU or less each.
constexpr int64_t kReadingPauseFactor = 1500;
constexpr int64_t kShortestReadingPauseNs = 50 * kMillisecond;
constexpr int64_t kSearchPauseFactor = 3000;
constexpr int64_t kShortestSearchPauseNs = 100 * kMillisecond;
constexpr int64_t kLongestSearchPauseNs = 5 * kSecond;
constexpr int64_t kGlanceEveryNs = 20 * kMillisecond;

constexpr int64_t kLatestSampleNs = 100 * kMillisecond;

// Noise is judged by the recent samples. An old surplus must not hide a new shortfall for ever.
constexpr double kNoiseMemoryNs = 5 * kSecond;
constexpr double kSurplusMemoryNs = 30 * kSecond;

// About what a process uses before an engine can see it, and after.
constexpr int64_t kStartAndExitNs = 20 * kMillisecond;

// Clocks and samples never quite agree, and a marker for that would tell of no cause. The clock of
// a running thread is up to a tick behind, at the start and at the end.
int64_t trifle_ns(int64_t charged_ns) {
  return std::max(charged_ns / 50, std::min(charged_ns / 25, 2 * kUsualKernelTickNs));
}

}  // namespace

Books::Books(const RecordOptions& options, Interner& interner, Quality& quality)
    : interner_(interner),
      quality_(quality),
      period_ns_(options.period_ns),
      quantum_ns_(std::max(options.period_ns, kUsualKernelTickNs)),
      sees_all_python_(sees_all_python(options.engine)),
      has_late_samples_(options.engine == Engine::Timer),
      has_native_frames_(options.native) {
  carried_ns_.fill(period_ns_ / 2);
}

std::shared_ptr<ProgramAccount>& Books::current(pid_t pid) {
  std::shared_ptr<ProgramAccount>& account = current_[pid];
  if (!account)
    account = std::make_shared<ProgramAccount>(ProgramAccount{pid, 0, command_line(pid)});
  return account;
}

std::shared_ptr<ProgramAccount> Books::open(pid_t pid) {
  auto earlier = current_.extract(pid);
  std::shared_ptr<ProgramAccount> account = current(pid);
  if (earlier) {
    account->parent_pid = earlier.mapped()->parent_pid;
    earlier.mapped()->has_called_exec = true;
    end(std::move(earlier.mapped()), account);
  }
  if (!clock_.add(pid)) end(std::move(current_.extract(pid).mapped()), nullptr);
  return account;
}

void Books::end(std::shared_ptr<ProgramAccount> account, std::shared_ptr<ProgramAccount> heir) {
  account->end_ns = read_ns_;
  account->heir = std::move(heir);
  ended_.push_back(std::move(account));
}

const Held<ProcessId>& Books::row_of(ProgramAccount& account) {
  if (!account.row) {
    account.row = interner_.add_process(account.pid, {account.parent_pid, account.command},
                                        account.python_version);
  }
  return account.row;
}

void Books::note_sample(ProgramAccount& account, uint64_t ticks, int64_t time_ns,
                        std::optional<Unexplained> cause) const {
  const int64_t cpu_ns = static_cast<int64_t>(ticks) * period_ns_;
  if (time_ns < read_ns_ || account.end_ns)
    account.own.offset(cpu_ns);
  else
    account.fresh_ns += cpu_ns;
  // A sample weighs more than this only because the kernel has measured it.
  const auto weight = static_cast<double>(std::min(cpu_ns, std::max(period_ns_, kLatestSampleNs)));
  account.variance += weight * weight;
  account.own_lead_of_frames_ns += cause ? -cpu_ns : cpu_ns;
  if (cause == Unexplained::NativeThreads) account.native_threads.note_sample(cpu_ns);
}

uint64_t Books::written_already(ProgramAccount& account, uint64_t ticks) {
  const int64_t cpu_ns = static_cast<int64_t>(ticks) * period_ns_;
  if (!has_late_samples_ || account.missed_ns == 0 || cpu_ns <= kLatestSampleNs + quantum_ns_)
    return 0;
  if (!account.end_ns) {
    // A second reading for the same moment: the sample's time is still to be spread.
    for (const FamilyClock::Use& use : clock_.read()) enter(use, read_ns_);
  }
  const int64_t room_ns = account.own.owed_ns() - account.fresh_ns;
  const int64_t twice_ns =
      std::clamp<int64_t>(cpu_ns - room_ns, 0, std::min(account.missed_ns, cpu_ns - period_ns_));
  account.missed_ns -= twice_ns;
  return static_cast<uint64_t>(twice_ns / period_ns_);
}

void Books::start(int64_t start_ns, bool is_attached) {
  start_ns_ = start_ns;
  if (!is_attached) return;
  clock_.restart();
  std::erase_if(current_, [&](const auto& entry) {
    if (!clock_.has(entry.first)) end(entry.second, nullptr);
    return !clock_.has(entry.first);
  });
}

void Books::keep_up(int64_t time_ns) {
  if (time_ns >= next_reading_ns_) {
    read(time_ns, false);
  } else if (time_ns >= next_glance_ns_) {
    next_glance_ns_ = time_ns + kGlanceEveryNs;
    clock_.glance();
    // No samples tell of these, and one may live for less than the pause between two readings.
    for (const auto& [pid, account] : current_) {
      if (!account->runs_python()) clock_.glance_at(pid);
    }
  }
}

void Books::find_children(int64_t time_ns) {
  const int64_t cpu_before = own_cpu_ns();
  clock_.find_children();
  next_search_ns_ = time_ns + std::clamp((own_cpu_ns() - cpu_before) * kSearchPauseFactor,
                                         kShortestSearchPauseNs, kLongestSearchPauseNs);
}

void Books::read(int64_t time_ns, bool is_last) {
  if (is_last || time_ns >= next_search_ns_) find_children(time_ns);
  const int64_t cpu_before = own_cpu_ns();
  // We may be late for the end, and what has run since is no part of the recording.
  const int64_t late_ns = is_last ? now_ns() - start_ns_ - time_ns : 0;
  const double late_share = static_cast<double>(late_ns) /
                            static_cast<double>(std::max<int64_t>(time_ns + late_ns - read_ns_, 1));
  pass_on_surpluses();
  for (FamilyClock::Use& use : clock_.read()) {
    if (!use.is_gone) use.own_ns -= std::llround(static_cast<double>(use.own_ns) * late_share);
    enter(use, time_ns);
  }
  for (const auto& [pid, account] : current_) {
    account->own.offset(std::exchange(account->fresh_ns, 0));
    if (account->runs_python() && !has_native_frames_ &&
        account->own.owed_ns(is_last ? time_ns : read_ns_) > 2 * quantum_ns_)
      account->native_threads.read(pid, time_ns);
  }
  pass_on_surpluses();
  read_ns_ = time_ns;
  // One reading may be slow by accident, and a child can live and die in the pause for that.
  const int64_t cost_ns = own_cpu_ns() - cpu_before;
  const int64_t usual_ns = std::min(cost_ns, std::exchange(reading_cost_ns_, cost_ns));
  next_reading_ns_ = time_ns + std::max(usual_ns * kReadingPauseFactor, kShortestReadingPauseNs);
}

void Books::enter(const FamilyClock::Use& use, int64_t time_ns) {
  ProgramAccount& account = *current(use.pid);
  account.parent_pid = use.parent;
  // One that was found before or during its exec had its parent's command, or none.
  if (!account.runs_python() && !account.row && !use.is_gone &&
      account.charged_ns < kStartAndExitNs) {
    if (std::string command = command_line(use.pid); !command.empty())
      account.command = std::move(command);
  }
  *quality_.kernel_cpu_ns += static_cast<uint64_t>(use.own_ns + use.children_ns);
  // Of a process that is found late, or only when it is reaped, we take it that it used one CPU.
  const auto since = [&](int64_t cpu_ns) {
    return std::clamp<int64_t>(time_ns - cpu_ns, 0, read_ns_);
  };
  const int64_t gap_ns = use.own_ns - std::exchange(account.fresh_ns, 0);
  account.own.add({account.charged_ns == 0 ? since(gap_ns) : read_ns_, time_ns, gap_ns});
  account.children.add({since(use.children_ns), time_ns, use.children_ns});
  account.charged_ns += use.own_ns;
  if (!account.runs_python()) account.own_lead_of_frames_ns -= std::max<int64_t>(gap_ns, 0);
  if (!use.is_gone) return;
  const bool has_parent = current_.contains(use.parent) || clock_.has(use.parent);
  end(std::move(current_.extract(use.pid).mapped()), has_parent ? current(use.parent) : nullptr);
}

// The samples of a process's last moments explain time that the kernel has charged to its heir.
void Books::pass_on_surpluses() {
  for (const std::shared_ptr<ProgramAccount>& account : ended_) {
    account->own.offset(std::exchange(account->fresh_ns, 0) + account->children.take_surplus());
    ended_variance_ += std::exchange(account->variance, 0);
    const int64_t surplus_ns = account->own.take_surplus();
    ProgramAccount& heir = account->heir ? *account->heir : *account;
    // A program's frames say nothing about the children that it had itself.
    const int64_t lead_ns = std::exchange(account->own_lead_of_frames_ns, 0);
    const bool is_child = account->heir && !account->has_called_exec;
    heir.children_lead_of_frames_ns += is_child ? lead_ns : std::min<int64_t>(lead_ns, 0);
    if (!account->heir) {
      spare_.offset(surplus_ns);
      continue;
    }
    (account->has_called_exec ? heir.own : heir.children).offset(surplus_ns);
  }
}

// There it can be offset by the next process, which may get more than it has used.
void Books::pass_on_small_shortfall(ProgramAccount& account) {
  const int64_t owed_ns = account.own.owed_ns();
  if (owed_ns > kStartAndExitNs) return;
  ProgramAccount& heir = account.heir ? *account.heir : account;
  for (const CpuSpan& span : account.own.take(owed_ns)) heir.children.add(span);
}

int64_t Books::noise_ns(double variance) const {
  constexpr double kDeviations = 1.5;
  return static_cast<int64_t>(kDeviations * std::sqrt(variance)) + 3 * quantum_ns_;
}

void Books::fade(int64_t elapsed_ns) {
  const double noise_kept = std::exp(-static_cast<double>(elapsed_ns) / kNoiseMemoryNs);
  const double surplus_lost = 1 - std::exp(-static_cast<double>(elapsed_ns) / kSurplusMemoryNs);
  const auto fade_one = [&](Shortfall& shortfall, double& variance) {
    const auto beyond_noise = static_cast<double>(shortfall.surplus_ns() - 3 * noise_ns(variance));
    shortfall.take_surplus(static_cast<int64_t>(beyond_noise * surplus_lost));
    variance *= noise_kept;
  };
  fade_one(spare_, ended_variance_);
  for (const auto& [pid, account] : current_) {
    fade_one(account->own, account->variance);
    account->children_lead_of_frames_ns =
        std::llround(static_cast<double>(account->children_lead_of_frames_ns) * noise_kept);
  }
}

void Books::settle(bool is_last) {
  const int64_t sure_ns = is_last ? INT64_MAX : read_ns_ - kLatestSampleNs - period_ns_;
  // It ended at some time after `end_ns`, but before the reading that followed.
  const auto is_over = [&](const ProgramAccount& account) {
    return is_last || *account.end_ns < std::min(sure_ns, settled_ns_);
  };
  pass_on_surpluses();
  for (const auto& [pid, account] : current_) {
    if (is_last) account->own.offset(std::exchange(account->fresh_ns, 0));
  }
  for (const auto& account : ended_) {
    if (is_over(*account)) pass_on_small_shortfall(*account);
  }
  for (const auto& [pid, account] : current_) {
    spare_.offset(account->children.take_surplus() + (is_last ? account->own.take_surplus() : 0));
  }

  for (const auto& [pid, account] : current_) settle_children(*account, sure_ns, is_last);
  for (const auto& account : ended_) settle_children(*account, sure_ns, is_over(*account));
  for (const auto& account : ended_) settle_own(*account, sure_ns, is_over(*account));
  for (const auto& [pid, account] : current_) settle_own(*account, sure_ns, is_last);

  // While an engine holds an account, samples may still come.
  for (std::shared_ptr<ProgramAccount>& account : ended_) {
    if (is_over(*account) && account.use_count() == 1) account.reset();
  }
  std::erase(ended_, nullptr);
  fade(read_ns_ - std::exchange(settled_ns_, read_ns_));
}

int64_t Books::due_ns(Shortfall& shortfall, int64_t until_ns, int64_t kept_ns) {
  const int64_t owed_ns = std::max<int64_t>(shortfall.owed_ns(until_ns) - kept_ns, 0);
  const int64_t offset_ns = spare_.take_surplus(owed_ns);
  shortfall.take(offset_ns);
  return owed_ns - offset_ns;
}

// An engine that polls can miss all of a short Python process. The others miss only its two ends.
void Books::settle_children(ProgramAccount& account, int64_t until_ns, bool is_final) {
  const int64_t cpu_ns = is_final ? due_ns(account.children, INT64_MAX, 0)
                                  : due_ns(account.children, until_ns, noise_ns(ended_variance_));
  const bool may_be_python = !sees_all_python_ && account.children_lead_of_frames_ns >= 0;
  write(account, may_be_python ? Unexplained::Missed : Unexplained::NoPythonFrame,
        account.children.take(cpu_ns));
}

void Books::settle_own(ProgramAccount& account, int64_t until_ns, bool is_final) {
  const int64_t cpu_ns = is_final ? due_ns(account.own, INT64_MAX, 0)
                                  : due_ns(account.own, until_ns, noise_ns(account.variance));
  if (!account.runs_python()) {
    write(account, Unexplained::NoPythonFrame, account.own.take(cpu_ns));
    return;
  }

  const int64_t native_ns = account.native_threads.take(cpu_ns);
  const int64_t missed_ns = cpu_ns - native_ns;
  const std::vector<CpuSpan> spans = account.own.take(cpu_ns);
  const auto part = [&](int64_t part_ns) {
    std::vector<CpuSpan> parts = spans;
    for (CpuSpan& span : parts) {
      span.cpu_ns = std::llround(static_cast<double>(span.cpu_ns) * static_cast<double>(part_ns) /
                                 static_cast<double>(cpu_ns));
    }
    return parts;
  };
  write(account, Unexplained::NativeThreads, part(native_ns));
  if (is_final && account.missed_ns == 0 && missed_ns <= trifle_ns(account.charged_ns)) return;
  account.missed_ns += missed_ns;
  write(account, Unexplained::Missed, part(missed_ns));
}

void Books::write(ProgramAccount& account, Unexplained cause, const std::vector<CpuSpan>& spans) {
  ProgramAccount::MarkerRow& row = account.marker_rows.at(static_cast<size_t>(cause));
  int64_t& carried_ns = carried_ns_.at(static_cast<size_t>(cause));
  for (const CpuSpan& span : spans) {
    carried_ns += span.cpu_ns;
    const int64_t ticks = carried_ns / period_ns_;
    carried_ns %= period_ns_;
    if (ticks == 0) continue;
    if (!row.thread) {
      row.thread = interner_.add_thread(row_of(account), 0);
      interner_.name_thread(row.thread, marker_of(cause));
    }
    const int64_t from_ns = std::max(span.from_ns, row.written_until_ns);
    row.written_until_ns = std::max(span.to_ns, from_ns);
    const int64_t step_ns = (row.written_until_ns - from_ns) / ticks;
    interner_.write_marker({.time_ns = from_ns,
                            .duration_ns = step_ns * (ticks - 1),
                            .count = static_cast<uint64_t>(ticks),
                            .weight = static_cast<double>(ticks)},
                           row.thread, marker_of(cause));
  }
}

void Books::write_off() {
  for (const auto& [pid, account] : current_) account->own = account->children = {};
  for (const auto& account : ended_) account->own = account->children = {};
  quality_.kernel_cpu_ns = 0;
  settle(false);  // which now only drops those that have ended
}

std::vector<const ProgramAccount*> Books::python_processes() const {
  std::vector<const ProgramAccount*> accounts;
  for (const auto& [pid, account] : current_) {
    if (account->runs_python()) accounts.push_back(account.get());
  }
  return accounts;
}

}  // namespace truestack
