#include "record/books/shortfall.h"

#include <algorithm>

namespace truestack {

void Shortfall::add(CpuSpan span) {
  constexpr size_t kMostSpans = 512;
  if (span.cpu_ns < 0) {
    offset(-span.cpu_ns);
    return;
  }
  span.cpu_ns -= take_surplus(span.cpu_ns);
  if (span.cpu_ns == 0) return;
  spans_.insert(std::ranges::upper_bound(spans_, span.to_ns, {}, &CpuSpan::to_ns), span);
  if (spans_.size() <= kMostSpans) return;
  spans_[1].from_ns = std::min(spans_[0].from_ns, spans_[1].from_ns);
  spans_[1].cpu_ns += spans_[0].cpu_ns;
  spans_.pop_front();
}

void Shortfall::offset(int64_t cpu_ns) {
  while (!spans_.empty() && spans_.back().cpu_ns <= cpu_ns) {
    cpu_ns -= spans_.back().cpu_ns;
    spans_.pop_back();
  }
  if (spans_.empty())
    surplus_ns_ += cpu_ns;
  else
    spans_.back().cpu_ns -= cpu_ns;
}

int64_t Shortfall::owed_ns(int64_t until_ns) const {
  int64_t sum = 0;
  for (const CpuSpan& span : spans_) sum += span.to_ns <= until_ns ? span.cpu_ns : 0;
  return sum;
}

std::vector<CpuSpan> Shortfall::take(int64_t cpu_ns) {
  std::vector<CpuSpan> taken;
  for (; !spans_.empty() && spans_.front().cpu_ns <= cpu_ns; spans_.pop_front())
    cpu_ns -= taken.emplace_back(spans_.front()).cpu_ns;
  if (spans_.empty() || cpu_ns <= 0) return taken;
  CpuSpan& rest = spans_.front();
  const double share = static_cast<double>(cpu_ns) / static_cast<double>(rest.cpu_ns);
  const int64_t cut_ns =
      rest.from_ns + static_cast<int64_t>(share * static_cast<double>(rest.to_ns - rest.from_ns));
  taken.push_back({rest.from_ns, cut_ns, cpu_ns});
  rest = {cut_ns, rest.to_ns, rest.cpu_ns - cpu_ns};
  return taken;
}

int64_t Shortfall::take_surplus(int64_t most_ns) {
  const int64_t taken = std::clamp<int64_t>(most_ns, 0, surplus_ns_);
  surplus_ns_ -= taken;
  return taken;
}

}  // namespace truestack
