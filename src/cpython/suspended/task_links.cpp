#include "cpython/suspended/task_links.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxFutures = 16;
constexpr size_t kMaxCallbacks = 8;
constexpr size_t kMaxCells = 16;
constexpr size_t kMaxRememberedLinks = 1024;

}  // namespace

TaskLink TaskLinks::find(Address task, Callbacks callbacks) {
  const bool is_shareable = callbacks.others == Address::Null;
  if (const auto known = known_.find(callbacks.first); is_shareable && known != known_.end())
    return known->second;
  futures_.clear();
  TaskLink link = find_direct(task, callbacks);
  for (size_t i = 0; i < futures_.size() && link.task == Address::Null; ++i) {
    const Address future = futures_[i];
    const Callbacks next =
        kinds_.of(future) == ObjectKind::Future
            ? Callbacks{memory_.pointer(future + layout_.future_first_callback),
                        memory_.pointer(future + layout_.future_other_callbacks)}
            : Callbacks{.others = objects_.instance_attribute(future, "_callbacks")};
    link = find_direct(future, next);
  }
  if (is_shareable && link.through != task) known_[callbacks.first] = link;
  return link;
}

TaskLink TaskLinks::find_direct(Address future, Callbacks callbacks) {
  TaskLink link = follow(callbacks.first, future);
  if (link.task != Address::Null || callbacks.others == Address::Null) return link;
  for (const Address pair : objects_.sequence_items(callbacks.others, kMaxCallbacks)) {
    link = follow(memory_.pointer(pair + layout_.tuple_items), future);
    if (link.task != Address::Null) break;
  }
  return link;
}

TaskLink TaskLinks::follow(Address callback, Address future) {
  switch (kinds_.of(callback)) {
    case ObjectKind::Builtin: {
      const Address self = memory_.pointer(callback + layout_.builtin_self);
      return kinds_.of(self) == ObjectKind::Task ? TaskLink{self, future} : TaskLink{};
    }
    case ObjectKind::Method: {
      const Address self = memory_.pointer(callback + layout_.method_self);
      if (const auto known = known_.find(self); known != known_.end()) return known->second;
      const ObjectKind kind = kinds_.of(self);
      if (kind == ObjectKind::TaskGroup) return known_[self] = link_of_group(self);
      return kind == ObjectKind::PythonTask ? TaskLink{self, future} : TaskLink{};
    }
    case ObjectKind::Function:
      if (is_of_asyncio(callback)) {
        std::vector<Address> cells = objects_.sequence_items(
            memory_.pointer(callback + layout_.function_closure), kMaxCells);
        for (Address& cell : cells) cell = memory_.pointer(cell + layout_.cell_value);
        queue_futures(cells);
      }
      return {};
    case ObjectKind::Partial: {
      // Its first fields are the function and the tuple of arguments.
      const Address body = callback + layout_.object_body;
      if (is_of_asyncio(memory_.pointer(body)))
        queue_futures(objects_.sequence_items(memory_.pointer(body + kPointerSize), kMaxCells));
      return {};
    }
    default:
      return {};
  }
}

TaskLink TaskLinks::link_of_group(Address group) {
  return {objects_.instance_attribute(group, "_parent_task"),
          objects_.instance_attribute(group, "_on_completed_fut"), group};
}

TaskLink TaskLinks::of_nursery(Address nursery) {
  const auto [entry, is_new] = known_.try_emplace(nursery);
  if (!is_new) return entry->second;
  const Address parent = objects_.instance_attribute(nursery, "_parent_task");
  const Address is_waiting = objects_.instance_attribute(nursery, "_parent_waiting_in_aexit");
  return entry->second = {parent, objects_.unsigned_int(is_waiting) == 1U ? parent : nursery,
                          nursery};
}

void TaskLinks::queue_futures(const std::vector<Address>& objects) {
  for (const Address object : objects) {
    const ObjectKind kind = kinds_.of(object);
    if ((kind == ObjectKind::Future || kind == ObjectKind::PythonFuture) &&
        futures_.size() < kMaxFutures && std::ranges::count(futures_, object) == 0)
      futures_.push_back(object);
  }
}

// Another module's callback may hold a future without ever resolving it.
bool TaskLinks::is_of_asyncio(Address function) {
  const Address globals = memory_.pointer(function + layout_.function_globals);
  if (const auto known = is_of_asyncio_.find(globals); known != is_of_asyncio_.end())
    return known->second;
  const auto name = objects_.string(objects_.dict_value(globals, "__name__"));
  if (is_of_asyncio_.size() > kMaxRememberedLinks) is_of_asyncio_.clear();
  return name && (is_of_asyncio_[globals] = name->text == "asyncio.tasks");
}

}  // namespace truestack
