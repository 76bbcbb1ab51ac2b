#pragma once

#include <algorithm>
#include <array>

#include "model/sample.h"

namespace truestack {

// A weight, and how much of it threads ran or waited. Both parts are 0 where that isn't known, as
// for bytes.
struct Spent {
  double total = 0;
  double on_cpu = 0;
  double waiting = 0;
  std::array<double, static_cast<size_t>(WaitReason::Stopped) + 1> by_reason{};

  void add(const Sample& sample) {
    total += sample.weight;
    if (!sample.state.knows(StateBit::OnCpu)) return;
    if (sample.state.is(StateBit::OnCpu)) {
      on_cpu += sample.weight;
      return;
    }
    waiting += sample.weight;
    by_reason.at(static_cast<size_t>(sample.wait)) += sample.weight;
  }

  void add(const Spent& other) {
    total += other.total;
    on_cpu += other.on_cpu;
    waiting += other.waiting;
    for (size_t i = 0; i < by_reason.size(); ++i) by_reason[i] += other.by_reason[i];
  }

  double waiting_for(WaitReason reason) const { return by_reason.at(static_cast<size_t>(reason)); }
  WaitReason main_reason() const {
    return static_cast<WaitReason>(std::ranges::max_element(by_reason) - by_reason.begin());
  }
};

}  // namespace truestack
