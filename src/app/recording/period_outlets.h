#pragma once

#include <atomic>
#include <set>

#include "app/recording/always_on.h"
#include "os/self/chores.h"
#include "record/rolling/folder.h"
#include "record/rolling/period_cutter.h"
#include "sending/otlp_sender.h"

namespace truestack {

// Takes each period to its file and to the backend. A failure costs one period, not the recording.
class PeriodOutlets {
 public:
  // Either of `folder` and `sender` may be null.
  PeriodOutlets(const RecordJob& job, RollingFolder* folder, OtlpSender* sender)
      : job_(job), folder_(folder), sender_(sender) {}

  std::unique_ptr<Sink> open(Profile& profile);

  // The slow part, which is done on another thread.
  void close(std::shared_ptr<Period> period);

  // Waits for that. The counts are final afterwards.
  void finish() { chores_.finish(); }

  uint64_t saved() const { return saved_; }
  uint64_t unsaved() const { return unsaved_; }
  bool has_pages_with_source() const { return has_pages_with_source_; }

 private:
  class File;

  void note_unsaved(const std::exception& error);
  void warn_once(const Notice& warning);

  const RecordJob& job_;
  RollingFolder* folder_;
  OtlpSender* sender_;
  uint64_t saved_ = 0;
  bool has_pages_with_source_ = false;
  std::atomic<uint64_t> unsaved_ = 0;
  std::set<std::string> shown_;
  Chores chores_;
};

}  // namespace truestack
