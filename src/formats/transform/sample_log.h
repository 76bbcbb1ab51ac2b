#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/io/bytes.h"
#include "formats/io/progress.h"
#include "formats/io/spool.h"
#include "model/sink.h"

namespace truestack {

// Holds a stream for later, in its order, at about ten bytes a sample and in bounded memory.
class SampleLog final : public Sink {
 public:
  // Replays a part step by step.
  class Cursor {
   public:
    Cursor(const SampleLog& log, std::string job, uint64_t from, uint64_t to)
        : input_(log.spool_.stream(from, to, "", std::move(job))) {}

    // Gives the sink one event. False if none is left.
    bool pass_next(Sink& sink);

   private:
    Input input_;
    ByteReader reader_{input_};
    Sample sample_;
  };

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_loss(const Loss& loss) override;
  void add_heap(const HeapChange& change) override;

  // Shows progress as `job`.
  void replay(Sink& sink, std::string job) const { replay(sink, std::move(job), 0, spool_.size()); }

  // A position from which, or up to which, a part can be replayed by itself.
  uint64_t mark();
  void replay(Sink& sink, std::string job, uint64_t from, uint64_t to) const;

  double total() const { return total_; }

 private:
  Spool spool_;
  std::string record_;
  Sample previous_;
  double total_ = 0;
};

// The same for formats that list samples thread by thread. Writers derive from it.
class SamplesByThread : public Sink {
 public:
  void add_sample(const Sample& sample) override;

 protected:
  // Those with samples.
  std::vector<ThreadId> threads() const;
  void for_each_sample(ThreadId thread, Progress& progress,
                       const std::function<void(const Sample&)>& visit) const;

  // What one visit to every thread adds to the progress.
  uint64_t pass_size() const { return spool_.size() + pending_bytes_; }
  double total() const { return total_; }

 private:
  struct Chunk {
    uint64_t offset;
    uint64_t size;
  };
  struct Lane {
    Sample previous;
    std::vector<Chunk> chunks;
    std::string pending;
  };

  void spill();

  Spool spool_;
  std::vector<Lane> lanes_;  // by ThreadId
  size_t pending_bytes_ = 0;
  double total_ = 0;
};

}  // namespace truestack
