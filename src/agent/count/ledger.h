#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "agent/count/catalog.h"
#include "agent/count/image_writer.h"
#include "base/hash.h"

namespace truestack::counter {

struct Edge;

// The way from a position to an instruction with an event.
struct Segment {
  Position from;
  uint32_t opcodes;
  image::Segment* record;
  Segment* next;
  image::Place end;
};

// An instruction, or the inside of a C function: a place where segments end and calls begin.
struct Site {
  Segment* segments = nullptr;  // the last one used comes first
  Edge* last_edge = nullptr;
  std::array<int16_t, 2> heat{};  // events so far, for each way of a branch
  Role role = Role::Plain;
};

// A function as one thread runs it.
struct Callee {
  Body* body = nullptr;  // null for a C function
  const KnownFunction* function = nullptr;
  image::Node* node = nullptr;  // null for our own code
  std::vector<Site> sites;
};

struct Edge {
  const Site* site;
  const void* key;  // the code object or definition that it was last taken to
  uint32_t serial;
  Callee* callee;
  image::Node* node;
  image::Edge* record;
  uint32_t* depth;  // of calls from this caller to this callee, at any site
};

// A place that calls.
struct CallSite {
  Site* site;
  const Callee* caller;  // null at the bottom of the stack
  uint32_t instruction;
};

// One thread's records in an image, and the quick ways to them. Only that thread uses it.
class Ledger {
 public:
  Ledger(std::shared_ptr<ImageWriter> image, Catalog& catalog, std::mutex& lock);

  const ImageWriter* image() const { return image_.get(); }
  void note(image::Trouble trouble) { image_->note(trouble); }
  CallSite bottom() { return {&bottom_, nullptr, 0}; }

  Edge& python_edge(const CallSite& from, const Object* code, uint32_t serial) {
    Edge* edge = recent_edge(*from.site, code, serial);
    return edge != nullptr ? *edge : find_python_edge(from, code, serial);
  }
  Edge& builtin_edge(const CallSite& from, const MethodDefinition* key, const Object* callable) {
    Edge* edge = recent_edge(*from.site, key, 0);
    return edge != nullptr ? *edge : find_builtin_edge(from, key, callable);
  }

  // Null if there is no quiet path.
  Segment* find_segment(Callee& callee, Position from, uint32_t last);

  // For code that is counted by instruction.
  Segment& lone_segment(Callee& callee, uint32_t instruction);

  // Whether the event of that way is no longer needed.
  bool silence(Callee& callee, uint32_t instruction, size_t way);

  void run(const Segment& segment, Edge& entered_by) {
    ++segment.record->runs;
    entered_by.record->self += segment.opcodes;
    clock_->opcodes += segment.opcodes;
    *last_place_ = segment.end;
  }
  static void count_call(const Edge& edge) {
    ++edge.record->calls;
    edge.record->outermost_calls += *edge.depth == 0 ? 1 : 0;
    edge.node->outermost_calls += edge.node->depth == 0 ? 1 : 0;
  }
  void open(const Edge& edge) {
    if (edge.node->depth++ == 0) edge.node->total -= clock_->opcodes;
    if ((*edge.depth)++ != 0) return;
    edge.record->total -= clock_->opcodes;
    edge.record->is_open = 1;
  }
  void close(const Edge& edge) {
    if (--edge.node->depth == 0) edge.node->total += clock_->opcodes;
    if (--*edge.depth != 0) return;
    edge.record->total += clock_->opcodes;
    edge.record->is_open = 0;
  }

 private:
  static constexpr unsigned kRecentBits = 10;

  struct PairHash {
    size_t operator()(const std::pair<const void*, const void*>& pair) const {
      return hash_values(reinterpret_cast<uintptr_t>(pair.first),
                         reinterpret_cast<uintptr_t>(pair.second));
    }
  };
  template <typename Value>
  using PairMap = std::unordered_map<std::pair<const void*, const void*>, Value, PairHash>;

  Edge*& recent_slot(const Site& site, const void* key) {
    const auto mixed =
        reinterpret_cast<uintptr_t>(&site) + (reinterpret_cast<uintptr_t>(key) << 7U);
    return recent_[mixed * 0x9E3779B97F4A7C15U >> (64 - kRecentBits)];
  }
  Edge* recent_edge(Site& site, const void* key, uint32_t serial) {
    Edge* edge = site.last_edge;
    if (edge != nullptr && edge->key == key && edge->serial == serial) return edge;
    edge = recent_slot(site, key);
    if (edge == nullptr || edge->site != &site || edge->key != key || edge->serial != serial)
      return nullptr;
    return site.last_edge = edge;
  }

  Edge& find_python_edge(const CallSite& from, const Object* code, uint32_t serial);
  Edge& find_builtin_edge(const CallSite& from, const MethodDefinition* key,
                          const Object* callable);
  Edge& find_edge(const CallSite& from, Callee& callee, const void* key, uint32_t serial);
  Callee& callee_of(const KnownFunction& function, Body* body);
  Segment& add_segment(Callee& callee, Position from, const std::vector<uint32_t>& path);

  image::Clock* clock_ = nullptr;
  image::Place* last_place_ = &unshared_place_;
  image::Place unshared_place_{};
  std::array<Edge*, 1U << kRecentBits> recent_{};
  std::shared_ptr<ImageWriter> image_;
  ImageWriter::Cursor cursor_;
  Catalog& catalog_;
  std::mutex& lock_;
  Site bottom_;
  PairMap<Callee> callees_;
  PairMap<Edge> edges_;
  PairMap<uint32_t> depths_;
  std::unordered_map<const KnownFunction*, image::Node*> nodes_;
  std::deque<Segment> segments_;
};

}  // namespace truestack::counter
