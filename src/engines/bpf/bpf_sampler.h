#pragma once

#include <map>

#include "engines/bpf/watched_process.h"
#include "engines/sampler.h"
#include "engines/ticker.h"
#include "target/process_tree.h"

namespace truestack {

// For the bpf engine: the kernel samples, and this reads its records some milliseconds later.
class BpfSampler final : public Sampler {
 public:
  BpfSampler(Target& target, KernelSampler& kernel, bool reads_tasks);
  ~BpfSampler() override { kernel_.stop(); }

  void follow(pid_t pid) override;
  bool has_exited(pid_t pid) override;
  void look(int64_t now) override;
  int64_t start() override;
  int64_t advance(int64_t end) override;
  void flush(int64_t now, bool is_last) override;
  uint64_t ticks() const override { return ticks_; }
  std::vector<std::string> omissions() const override;
  std::vector<Notice> warnings(uint64_t observations) const override;

 private:
  // A CPython that the kernel knows how to walk, in the process that started it and in its forks.
  struct Image {
    Program::Heritage heritage;
    int64_t last_used_ns = 0;
  };

  WatchedProcess* process_of(const ts_process& facts);
  void search(WatchedProcess& process, int64_t now);
  void drain(int64_t now);
  void take_code(const ts_code& code);
  void take_report(const ts_report& report);
  void keep_up(int64_t now, std::optional<int64_t> deadline);
  void tidy(int64_t now);
  int64_t pause_ns(int64_t now) const;

  Target& target_;
  KernelSampler& kernel_;
  bool reads_tasks_;
  Decoder decoder_;
  ts_process newcomer_{};  // the next that the tree is to make
  ProcessTree<WatchedProcess> processes_;
  std::map<uint64_t, Image> images_;          // by identity
  std::map<uint32_t, std::string> captures_;  // by tid, until their events come
  uint64_t adoptions_ = 0;

  std::optional<Ticker> task_ticker_;  // suspended tasks are read from here, tick by tick
  int64_t start_ns_ = 0;
  int64_t end_ns_ = INT64_MAX;
  int64_t drained_ns_ = 0;  // all that happened before has been read
  bool is_busy_ = false;
  int64_t next_upkeep_ns_ = 0;
  int64_t next_tidying_ns_ = 0;
  uint64_t ticks_ = 0;
  uint64_t lost_to_ring_ = 0;
};

}  // namespace truestack
