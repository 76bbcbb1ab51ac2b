#pragma once

#include <cstdint>
#include <vector>

#include "model/numbering.h"
#include "model/sink.h"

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
    if (index_of(sample.stack) >= latest_.size())
      latest_.resize(index_of(sample.stack) + 1, kNoRow);
    uint32_t& row = latest_[index_of(sample.stack)];
    if (row == kNoRow || rows_[row].thread != thread) {
      row =
          by_thread_ ? numbers_.number(thread, sample.stack) : static_cast<uint32_t>(rows_.size());
      if (row == rows_.size()) rows_.push_back({thread, sample.stack});
    }
    rows_[row].weight += sample.weight;
    rows_[row].count += sample.count;
  }

 protected:
  // In the order of their first samples.
  const std::vector<Row>& rows() const { return rows_; }

 private:
  static constexpr uint32_t kNoRow = UINT32_MAX;

  bool by_thread_;
  Numbering<ThreadId, StackId> numbers_;
  std::vector<Row> rows_;
  std::vector<uint32_t> latest_;  // by StackId: its last row, which saves most lookups
};

}  // namespace truestack
