#pragma once

// The changes of a heap, summed between the few moments that a page can be asked about: the ends of
// steps of time, the peak within each step, and the end of the program. So any range of whole steps
// has exactly the figures of a report. viewer/data/heap.js reads it.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/selection/sieve.h"
#include "model/sink.h"

namespace truestack {

struct HeapGrid {
  // Steps grow tenfold until there are no more rows and steps than these, or one step holds all.
  static constexpr size_t kMostRows = 400'000;

  struct Account {
    ThreadId thread{};
    StackId stack{};
    bool is_marker = false;
  };

  enum class Kind : uint8_t { Gained, Lost, Allocated, Touched };
  struct Row {
    uint32_t account = 0;
    Kind kind{};
    int64_t born = 0;  // the number of a step; 0 for a marker too
    uint64_t bytes = 0;
  };

  // One in which something changed. A moment is the number of rows that came before it.
  struct Step {
    int64_t number = 0;  // from 1; all that came before the page's range is in step 0
    size_t peak = 0;
    size_t end = 0;
    int64_t peak_ns = 0;
    // Sampled, and of all threads and stacks, since no filter moves the peak.
    uint64_t peak_bytes = 0;
    uint64_t end_bytes = 0;
    // A level peak may go on from one step to the next, and is taken at its last moment.
    bool starts_at_peak = false;
    bool ends_at_peak = false;
  };

  int64_t step_ns = 1;
  std::vector<Account> accounts;
  std::vector<Row> rows;
  std::vector<Step> steps;
  size_t held = 0;  // the moment of the program's end
  std::optional<int64_t> held_ns;
  int64_t last_ns = 0;  // a range that ends later has the program's end in it
};

// `replay` gives the same changes each time, all of them, whatever `sieve` and `range` keep.
HeapGrid put_heap_on_grid(const std::function<void(Sink&)>& replay, const Profile& profile,
                          Sieve& sieve, const TimeRange& range, int64_t finest_step_ns,
                          size_t most_rows = HeapGrid::kMostRows);

}  // namespace truestack
