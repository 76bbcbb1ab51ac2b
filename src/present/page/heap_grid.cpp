#include "present/page/heap_grid.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/memory/moment_ledger.h"
#include "analysis/memory/unsampled.h"
#include "model/numbering.h"

namespace truestack {
namespace {

int64_t step_of(int64_t time_ns, const HeapGrid& grid, const TimeRange& range) {
  return time_ns < range.from_ns.value_or(0) ? 0 : time_ns / grid.step_ns + 1;
}

// Lists the steps, with their moments as numbers of changes. It tries the moments that a
// MomentLedger would, but anew in each step.
class MomentFinder final : public Sink {
 public:
  MomentFinder(HeapGrid& grid, const Profile& profile, const TimeRange& range, size_t most_steps)
      : grid_(grid),
        profile_(profile),
        range_(range),
        most_steps_(most_steps),
        ledger_(profile, {.to_ns = range.to_ns}) {}

  void add_sample(const Sample& /*sample*/) override {}

  void add_heap(const HeapChange& change) override {
    if (grid_.steps.size() > most_steps_) return;
    const bool counts = change.adds_alive() || change.takes_back();
    if (counts) grid_.last_ns = std::max(grid_.last_ns, change.time_ns);
    is_beyond_ = is_beyond_ || (range_.to_ns && change.time_ns >= *range_.to_ns);
    if (!is_beyond_) enter(step_of(std::max<int64_t>(change.time_ns, 0), grid_, range_));
    if (!is_beyond_ && counts) look_before(change);
    ledger_.add(change);
    note_end();
    if (!is_beyond_) ++changes_;
  }

  void finish() override {
    leave();
    ledger_.conclude();
    note_end();
    if (alive_bytes_ != 0)
      grid_.last_ns = std::max(grid_.last_ns, profile_.info.duration_ns.value_or(0) - 1);
  }

 private:
  void enter(int64_t number) {
    if (!grid_.steps.empty() && number <= grid_.steps.back().number) return;
    leave();
    grid_.steps.push_back({.number = number});
    start_ns_ = std::max((number - 1) * grid_.step_ns, range_.from_ns.value_or(0));
    has_peak_ = false;
    is_broken_ = false;
  }

  void leave() {
    if (grid_.steps.empty()) return;
    consider();
    HeapGrid::Step& step = grid_.steps.back();
    step.end = changes_;
    step.end_bytes = ledger_.sampled_bytes();
    if (step.number == 0) step.peak = step.end;
  }

  void look_before(const HeapChange& change) {
    if (change.time_ns > now_ns_) {
      if (change.time_ns > start_ns_) consider();
      now_ns_ = change.time_ns;
      is_rising_ = is_ending_ = false;
    }
    if (change.event == HeapEvent::Allocated) is_rising_ = true;
    if (change.takes_back() && std::exchange(is_rising_, false)) consider();
    alive_bytes_ += change.adds_alive() ? change.bytes : -std::min(alive_bytes_, change.bytes);
    if (change.event != HeapEvent::Left) return;
    if (!std::exchange(is_ending_, true)) consider();
    grid_.steps.back().ends_at_peak = false;
    is_broken_ = true;
  }

  void consider() {
    HeapGrid::Step& step = grid_.steps.back();
    const uint64_t bytes = ledger_.sampled_bytes();
    const bool is_higher = !has_peak_ || bytes > step.peak_bytes;
    if (is_higher) step.starts_at_peak = !has_peak_ && !is_broken_;
    has_peak_ = true;
    step.ends_at_peak = is_higher || (step.ends_at_peak && bytes == step.peak_bytes);
    if (!step.ends_at_peak) return;
    step.peak = changes_;
    step.peak_ns = now_ns_;
    step.peak_bytes = bytes;
  }

  void note_end() {
    const std::optional<int64_t> time_ns = ledger_.time_of(Mode::Held);
    if (std::exchange(grid_.held_ns, time_ns) != time_ns) grid_.held = changes_;
  }

  HeapGrid& grid_;
  const Profile& profile_;
  const TimeRange& range_;
  size_t most_steps_;
  MomentLedger ledger_;
  size_t changes_ = 0;
  uint64_t alive_bytes_ = 0;  // with the markers
  int64_t now_ns_ = 0;
  int64_t start_ns_ = 0;
  bool has_peak_ = false;   // in this step
  bool is_broken_ = false;  // a program has ended in this step
  bool is_rising_ = false;
  bool is_ending_ = false;
  bool is_beyond_ = false;
};

// Sums the changes between those moments, and turns each moment into a number of rows.
class RowSummer final : public Sink {
 public:
  RowSummer(HeapGrid& grid, const Stacks& stacks, Sieve& sieve, const TimeRange& range,
            size_t most_rows)
      : grid_(grid), stacks_(stacks), sieve_(sieve), range_(range), most_rows_(most_rows) {
    for (HeapGrid::Step& step : grid.steps)
      moments_.insert(moments_.end(), {&step.peak, &step.end});
    moments_.push_back(&grid.held);
    std::ranges::sort(moments_, std::greater{}, [](const size_t* moment) { return *moment; });
  }

  void add_sample(const Sample& /*sample*/) override {}

  void add_heap(const HeapChange& change) override {
    pass_moments();
    ++changes_;
    if (moments_.empty() || grid_.rows.size() > most_rows_ || !sieve_.keeps(change.thread)) return;
    const std::optional<StackId> stack = sieve_.sift(change.stack);
    if (!stack) return;
    const bool is_marker = is_unsampled_memory(stacks_, change.stack);
    const auto add = [&](HeapGrid::Kind kind, int64_t born, uint64_t bytes) {
      sums_[{change.thread, *stack, is_marker, kind, born}] += bytes;
    };
    if (change.adds_alive() || change.takes_back()) {
      add(HeapGrid::Kind::Gained, is_marker ? 0 : step_of(change.born_ns, grid_, range_),
          change.adds_alive() ? change.bytes : -change.bytes);
    }
    if (!range_.contains(change.time_ns)) return;
    if (as_sample(change, Mode::Allocated, {})) add(HeapGrid::Kind::Allocated, 0, change.bytes);
    if (as_sample(change, Mode::Growth, {})) add(HeapGrid::Kind::Touched, 0, change.bytes);
  }

  void finish() override { pass_moments(); }

 private:
  void pass_moments() {
    for (; !moments_.empty() && *moments_.back() == changes_; moments_.pop_back()) {
      for (const auto& [key, sum] : std::exchange(sums_, {})) {
        const auto [thread, stack, is_marker, kind, born] = key;
        if (sum == 0) continue;
        const uint32_t account = accounts_.number(thread, stack, is_marker);
        if (account == grid_.accounts.size()) grid_.accounts.push_back({thread, stack, is_marker});
        const bool is_loss = kind == HeapGrid::Kind::Gained && static_cast<int64_t>(sum) < 0;
        grid_.rows.push_back(
            {account, is_loss ? HeapGrid::Kind::Lost : kind, born, is_loss ? -sum : sum});
      }
      *moments_.back() = grid_.rows.size();
    }
  }

  HeapGrid& grid_;
  const Stacks& stacks_;
  Sieve& sieve_;
  const TimeRange& range_;
  size_t most_rows_;
  std::vector<size_t*> moments_;  // that are still to come, the next one last
  size_t changes_ = 0;
  // Unsigned, because the sizes in a damaged file may overflow.
  std::map<std::tuple<ThreadId, StackId, bool, HeapGrid::Kind, int64_t>, uint64_t> sums_;
  Numbering<ThreadId, StackId, bool> accounts_;
};

}  // namespace

HeapGrid put_heap_on_grid(const std::function<void(Sink&)>& replay, const Profile& profile,
                          Sieve& sieve, const TimeRange& range, int64_t finest_step_ns,
                          size_t most_rows) {
  // A step's number starts at 1, so that of the latest time must have room.
  for (int64_t step = std::max<int64_t>(finest_step_ns, 10);; step *= 10) {
    const bool is_coarsest =
        step > profile.info.duration_ns.value_or(INT64_MAX) || step > INT64_MAX / 10;
    const size_t most = is_coarsest ? SIZE_MAX : most_rows;
    HeapGrid grid{step};
    MomentFinder finder(grid, profile, range, most);
    replay(finder);
    finder.finish();
    if (grid.steps.size() > most) continue;
    RowSummer summer(grid, profile.stacks, sieve, range, most);
    replay(summer);
    summer.finish();
    if (grid.rows.size() + grid.steps.size() <= most) return grid;
  }
}

}  // namespace truestack
