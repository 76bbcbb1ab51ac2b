#pragma once

#include <cstdint>
#include <deque>
#include <vector>

namespace truestack {

// CPU time that was used at some time between two moments.
struct CpuSpan {
  int64_t from_ns = 0;
  int64_t to_ns = 0;
  int64_t cpu_ns = 0;
};

// CPU time that the kernel has charged and no sample explains, with when it was used; or else the
// surplus of the samples.
class Shortfall {
 public:
  // A span with less than no time is an offset.
  void add(CpuSpan span);

  // Samples are late or noisy, so what they explain is the newest time.
  void offset(int64_t cpu_ns);

  // In the spans that have ended by then.
  int64_t owed_ns(int64_t until_ns = INT64_MAX) const;

  // Takes the oldest time, in order.
  std::vector<CpuSpan> take(int64_t cpu_ns);

  int64_t surplus_ns() const { return surplus_ns_; }

  // Takes as much as there is, up to `most_ns`.
  int64_t take_surplus(int64_t most_ns = INT64_MAX);

 private:
  std::deque<CpuSpan> spans_;  // by their ends; empty while there is a surplus
  int64_t surplus_ns_ = 0;
};

}  // namespace truestack
