#pragma once

// Lists the greenlets of a process as tasks, a few at a time, while it runs.
//
// Nothing keeps a list of them, and a hook on switches would slow the program. So each pass
// searches the heap for their bodies. A hub is a loop and no task, and SQLAlchemy's greenlets are
// parts of the tasks that await them.

#include <unordered_map>
#include <unordered_set>

#include "cpython/objects/block_search.h"
#include "cpython/suspended/greenlet_stacks.h"
#include "cpython/suspended/task_kinds.h"

namespace truestack {

class GreenletList {
 public:
  GreenletList(const Layout& layout, Memory& memory, Modules& modules, ObjectKinds& kinds,
               GreenletLayout& greenlets, GreenletReader& reader)
      : layout_(layout),
        memory_(memory),
        modules_(modules),
        kinds_(kinds),
        greenlets_(greenlets),
        reader_(reader) {}

  // Starts a new pass.
  void begin(std::span<const PythonThread> threads);
  bool is_done() const { return bodies_.empty() && (!is_searching_ || search_->is_done()); }

  // Appends some, with about the work of `count`, so perhaps none. One that runs may be a hub, and
  // may lack its thread unless `count` is enough for all.
  void take(size_t count, std::vector<AsyncTask>& tasks);

  // Whether this pass or the last found one on that thread.
  bool has_any(Address thread) const {
    return threads_with_any_.contains(thread) || earlier_threads_.contains(thread);
  }

  const std::optional<std::string>& obstacle() const { return obstacle_; }
  size_t swapped_bytes() const { return is_searching_ ? search_->swapped_bytes() : 0; }

 private:
  struct Family {
    bool is_alive = false;
    const PythonThread* thread = nullptr;
  };

  bool is_search_due();
  void read_bodies(std::vector<AsyncTask>& tasks);
  const PythonThread* thread_of(Address handler) const;
  Family& family_of(const GreenletStack& stack);
  bool is_hub(const GreenletStack& stack);

  const Layout& layout_;
  Memory& memory_;
  Modules& modules_;
  ObjectKinds& kinds_;
  GreenletLayout& greenlets_;
  GreenletReader& reader_;
  std::optional<std::string> obstacle_;  // to any search
  std::optional<BlockSearch> search_;
  bool is_searching_ = false;
  size_t passes_ = 0;

  std::vector<PythonThread> threads_;
  std::vector<Address> bodies_;  // found, and yet to be read
  std::vector<GreenletStack> stacks_;
  std::unordered_map<Address, Family> families_;     // by their main greenlet
  std::vector<std::pair<size_t, Address>> running_;  // each one's index, and its main greenlet
  std::unordered_set<Address> hubs_;
  std::unordered_set<Address> threads_with_any_;
  std::unordered_set<Address> earlier_threads_;
};

}  // namespace truestack
