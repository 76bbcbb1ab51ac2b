#include "formats/transform/merge_heaps.h"

#include <algorithm>
#include <map>
#include <memory>

#include "formats/common/units.h"
#include "model/alive_blocks.h"

namespace truestack {
namespace {

// A part that is being read, and its next change in the terms of the merged profile.
class OpenHeap final : public Sink {
 public:
  OpenHeap(const HeapPart& part, const SampleLog& log)
      : part_(part), cursor_(log, "", part.log_begin, part.log_end) {
    advance();
  }

  void add_sample(const Sample& /*sample*/) override {}
  void add_heap(const HeapChange& change) override {
    next_ = renumbered(change, part_.ids);
    next_.time_ns = std::min(later(change.time_ns, part_.offset_ns), part_.end_ns);
    next_.born_ns = later(change.born_ns, part_.offset_ns);
  }

  bool is_at_end() const { return is_at_end_; }
  int64_t next_ns() const { return is_at_end_ ? part_.end_ns : next_.time_ns; }

  void pass_next(Sink& sink) {
    alive_.add(next_);
    sink.add_heap(next_);
    advance();
  }

  void take_back(HeapEvent event, Sink& sink) const {
    alive_.restate(event, part_.end_ns, [&](const HeapChange& change) { sink.add_heap(change); });
  }

 private:
  void advance() { is_at_end_ = !cursor_.pass_next(*this); }

  const HeapPart& part_;
  SampleLog::Cursor cursor_;
  HeapChange next_;
  bool is_at_end_ = false;
  AliveBlocks alive_;
};

}  // namespace

void merge_heaps(const std::vector<HeapPart>& parts, const SampleLog& log, Sink& sink) {
  int64_t last_ns = 0;
  for (const HeapPart& part : parts) last_ns = std::max(last_ns, part.end_ns);
  // By the time of the next change, and by part. Only those that overlap are open together.
  std::map<std::pair<int64_t, size_t>, std::unique_ptr<OpenHeap>> open;
  for (size_t unopened = 0; unopened < parts.size() || !open.empty();) {
    if (unopened < parts.size() &&
        (open.empty() || parts[unopened].offset_ns < open.begin()->first.first)) {
      auto heap = std::make_unique<OpenHeap>(parts[unopened], log);
      const std::pair key(heap->next_ns(), unopened++);
      open.emplace(key, std::move(heap));
      continue;
    }
    auto first = open.extract(open.begin());
    OpenHeap& heap = *first.mapped();
    const int64_t time_ns = first.key().first;
    if (!heap.is_at_end()) {
      heap.pass_next(sink);
      first.key().first = heap.next_ns();
      open.insert(std::move(first));
    } else if (first.key().second + 1 < parts.size() && parts.back().offset_ns >= time_ns) {
      heap.take_back(HeapEvent::Freed, sink);
    } else if (time_ns < last_ns) {
      heap.take_back(HeapEvent::Left, sink);  // no part takes over, so this is a program's end
    }
  }
}

}  // namespace truestack
