#pragma once

#include <cstdint>
#include <vector>

#include "analysis/numbering.h"
#include "profile/sink.h"

namespace truestack {

// Sums samples by stack and, if asked, by thread. Writers of formats without times derive from it.
class ThreadWeights : public Sink {
 public:
  struct Row {
    ThreadId thread{};
    StackId stack{};
    double weight = 0;
    uint64_t count = 0;
  };

  explicit ThreadWeights(bool by_thread) : by_thread_(by_thread) {}

  void add_sample(const Sample& sample) override {
    const ThreadId thread = by_thread_ ? sample.thread : ThreadId::None;
    if (rows_.empty() || rows_[last_].stack != sample.stack || rows_[last_].thread != thread) {
      last_ = numbers_.number(thread, sample.stack);
      if (last_ == rows_.size()) rows_.push_back({thread, sample.stack});
    }
    rows_[last_].weight += sample.weight;
    rows_[last_].count += sample.count;
  }

 protected:
  // In the order of their first samples.
  const std::vector<Row>& rows() const { return rows_; }

 private:
  bool by_thread_;
  Numbering<ThreadId, StackId> numbers_;
  std::vector<Row> rows_;
  uint32_t last_ = 0;
};

}  // namespace truestack
