#pragma once

#include <utility>
#include <vector>

#include "model/profile.h"

namespace truestack {

// Receives what streams. Engines and readers feed one; writers and analyses are one.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void add_sample(const Sample& sample) = 0;
  virtual void add_memory(const MemoryReading& /*reading*/) {}
  virtual void add_loss(const Loss& /*loss*/) {}
  virtual void add_heap(const HeapChange& /*change*/) {}

  // Makes what has come so far durable, if the sink can.
  virtual void flush() {}

  // Called once, by the sink's owner, after the producer is done.
  virtual void finish() {}
};

// Passes everything on to other sinks. Filters derive from it.
class ForwardingSink : public Sink {
 public:
  explicit ForwardingSink(std::vector<Sink*> next) : next_(std::move(next)) {}

  void add_sample(const Sample& sample) override {
    for (Sink* sink : next_) sink->add_sample(sample);
  }
  void add_memory(const MemoryReading& reading) override {
    for (Sink* sink : next_) sink->add_memory(reading);
  }
  void add_loss(const Loss& loss) override {
    for (Sink* sink : next_) sink->add_loss(loss);
  }
  void add_heap(const HeapChange& change) override {
    for (Sink* sink : next_) sink->add_heap(change);
  }
  void flush() override {
    for (Sink* sink : next_) sink->flush();
  }
  void finish() override {
    for (Sink* sink : next_) sink->finish();
  }

 protected:
  void add_next(Sink& sink) { next_.push_back(&sink); }

 private:
  std::vector<Sink*> next_;
};

// For a recording. Files go through a ModeSelection.
class ModeFilter : public ForwardingSink {
 public:
  ModeFilter(const Info& info, Mode mode, std::vector<Sink*> next)
      : ForwardingSink(std::move(next)), info_(info), mode_(mode) {}

  void add_sample(const Sample& sample) override {
    if (info_.is_in(mode_, sample)) ForwardingSink::add_sample(sample);
  }

 private:
  const Info& info_;
  Mode mode_;
};

}  // namespace truestack
