#include "dump/waits/lock_waits.h"

#include <fmt/core.h>
#include <linux/futex.h>

#include <algorithm>

namespace truestack {
namespace {

// ThreadHandle of Modules/_threadmodule.c, which holds the event that a join waits for.
constexpr size_t kThreadHandleBytes = 64;

// What is built on a Condition. The first row that fits the outermost such call names the wait.
struct Primitive {
  std::string_view type;
  std::string_view method;  // empty for any
  WaitKind kind;
  std::string_view pattern;
};
constexpr std::array kPrimitives{
    Primitive{"Queue", "get", WaitKind::Queue, "an item from {}"},
    Primitive{"Queue", "put", WaitKind::Queue, "room in {}"},
    Primitive{"Queue", "join", WaitKind::Queue, "all items of {} to be done"},
    Primitive{"Future", "", WaitKind::Future, "the result of {}"},
    Primitive{"Event", "", WaitKind::Event, "{} to be set"},
    Primitive{"Barrier", "", WaitKind::Barrier, "the other parties at {}"},
    Primitive{"Semaphore", "", WaitKind::Semaphore, "{}"},
    Primitive{"Condition", "", WaitKind::Condition, "{} to be notified"},
};

bool is_timed(const BlockedCall& call) { return call.arguments[3] != 0; }

}  // namespace

LockWaits::LockWaits(PythonProcess& python, Heap& heap, const Stacks& stacks,
                     std::span<const SeenThread> threads)
    : python_(python),
      heap_(heap),
      stacks_(stacks),
      threads_(threads),
      names_(heap),
      holders_(heap, threads, python.runtime().version.text()) {}

Wait LockWaits::explain(const SeenThread& thread, const BlockedCall& call) {
  const Address futex = awaited_futex(call);
  const auto lock = find_lock(heap_, thread, futex);
  std::optional<Wait> wait = join_wait(lock ? lock->address : parked_for(heap_, futex));
  if (!wait && lock) wait = import_wait(thread);
  if (!wait && lock) wait = condition_wait(thread, lock->address);
  if (!wait) wait = lock ? lock_wait(thread, *lock) : native_wait(call);
  if (!lock && thread.stack.is_unsure) wait->what = "a lock or condition";
  wait->is_timed = is_timed(call);
  wait->is_private = (call.arguments[1] & FUTEX_PRIVATE_FLAG) != 0;
  return *wait;
}

// The wait has a timeout, but only to ask the holder to let go. It is repeated without end.
std::optional<Wait> LockWaits::gil_wait(const SeenThread& thread) {
  if (thread.stack.holds_gil && !python_.runtime().version.free_threaded) return std::nullopt;
  if (!thread.stack.wants_gil && !sleeps_on_gil(python_, thread)) return std::nullopt;
  Wait wait{.kind = WaitKind::Gil, .what = "the GIL", .is_timed = false};
  const Layout& layout = heap_.layout();
  const auto own = std::ranges::find_if(thread.states, [&](const PythonThread& state) {
    return python_.is_part_of_gil(state, awaited_futex(thread.call));
  });
  const Address gil = (own == thread.states.end() ? thread.states.back() : *own).interpreter.gil;
  const Address state = heap_.field(gil, layout.gil_holder);
  if (heap_.memory().read<int32_t>(gil + layout.gil_locked) != 1) return wait;
  for (const SeenThread& other : threads_) {
    if (&other != &thread && other.stack.holds_gil &&
        std::ranges::find(other.states, state, &PythonThread::address) != other.states.end())
      wait.holder = Holder{.tid = other.tid, .is_certain = true};
  }
  return wait;
}

std::vector<LockWaits::Joinable> LockWaits::find_joinables() {
  std::map<Address, std::map<uint64_t, const SeenThread*>> by_interpreter;
  for (const SeenThread& thread : threads_) {
    for (const PythonThread& state : thread.states)
      by_interpreter[state.interpreter.address][value_of(state.pthread)] = &thread;
  }
  std::vector<Joinable> joinables;
  Objects& objects = heap_.objects();
  for (auto& [interpreter, by_ident] : by_interpreter) {
    const Address registry = heap_.attribute(objects.module(interpreter, "threading"), "_active");
    for (const DictItem& item : objects.dict_items(registry)) {
      const SeenThread* thread = by_ident[objects.unsigned_int(item.key).value_or(0)];
      if (thread == nullptr) continue;
      const Address lock = objects.instance_attribute(item.value, "_tstate_lock");
      if (is_plain_lock(heap_, lock)) joinables.push_back({thread, {lock, 1}});
      for (const char* name : {"_handle", "_os_thread_handle"}) {
        const Address handle = objects.instance_attribute(item.value, name);
        if (heap_.type_name(handle) != "_thread._ThreadHandle") continue;
        joinables.push_back(
            {thread, {heap_.field(handle, heap_.layout().object_body), kThreadHandleBytes}});
      }
    }
  }
  return joinables;
}

std::optional<Wait> LockWaits::join_wait(Address awaited) {
  if (awaited == Address::Null) return std::nullopt;
  if (!joinables_) joinables_ = find_joinables();
  const auto found = std::ranges::find_if(
      *joinables_, [&](const Joinable& each) { return each.awaited.contains(awaited); });
  if (found == joinables_->end()) return std::nullopt;
  const SeenThread& joined = *found->thread;
  const std::string name = python_.name_of(joined.states.front()).value_or(joined.system_name);
  return Wait{.kind = WaitKind::Join,
              .what = fmt::format("{} ({}) to end", name, joined.tid),
              .name = name,
              .holder = Holder{.tid = joined.tid, .is_certain = true}};
}

std::optional<Wait> LockWaits::import_wait(const SeenThread& thread) {
  const auto& places = thread.stack.places;
  if (places.empty() || method_of(stacks_, places.back().id) != "acquire") return std::nullopt;
  const Address self = FrameValues(heap_, places.back().frame).scope().variable("self");
  if (heap_.type_name(self) != "_ModuleLock") return std::nullopt;
  const std::string module = heap_.text(heap_.attribute(self, "name"));
  const auto owner = heap_.objects().unsigned_int(heap_.attribute(self, "owner"));
  return Wait{.kind = WaitKind::ImportLock,
              .what = "the import lock of module " + module,
              .name = module,
              .address = value_of(self),
              .holder = holders_.by_pthread(Address{owner.value_or(0)})};
}

// Condition.wait sleeps on a lock of its own, which a notifier releases.
std::optional<Wait> LockWaits::condition_wait(const SeenThread& thread, Address lock) {
  const auto& places = thread.stack.places;
  if (places.empty() || !is_in(stacks_, places.back().id, "threading.py") ||
      FrameValues(heap_, places.back().frame).scope().variable("waiter") != lock)
    return std::nullopt;
  const Primitive* outermost = nullptr;
  Address object{};
  for (auto place = places.rbegin(); place != places.rend() && is_in_primitive(*place); ++place) {
    const Address self = FrameValues(heap_, place->frame).scope().variable("self");
    const auto* primitive = std::ranges::find_if(kPrimitives, [&](const Primitive& each) {
      return heap_.is_instance(self, each.type) &&
             (each.method.empty() || each.method == method_of(stacks_, place->id));
    });
    if (primitive == kPrimitives.end()) break;
    outermost = primitive;
    object = self;
  }
  if (outermost == nullptr) return std::nullopt;
  return named_wait(outermost->kind, outermost->pattern, object, thread);
}

Wait LockWaits::lock_wait(const SeenThread& thread, LockObject lock) {
  if (lock.type == LockType::SimpleQueue)
    return named_wait(WaitKind::Queue, "an item from {}", lock.address, thread);
  if (lock.type == LockType::Shared)
    return named_wait(WaitKind::Semaphore, "multiprocessing's {}", lock.address, thread);
  const bool is_plain = lock.type == LockType::Lock;
  Wait wait = named_wait(is_plain ? WaitKind::Lock : WaitKind::RLock, "{}", lock.address, thread);
  wait.holder = is_plain ? holders_.infer(thread, lock.address)
                         : holders_.by_pthread(owner_of_rlock(heap_, lock.address));
  return wait;
}

// A contended mutex of glibc's is waited for in state 2, and has its owner two words on.
Wait LockWaits::native_wait(const BlockedCall& call) {
  const Address futex = awaited_futex(call);
  const Address parked = parked_for(heap_, futex);
  Wait wait{.kind = WaitKind::NativeLock,
            .what = parked == Address::Null ? "a lock or condition in native code"
                                            : "a lock inside the interpreter",
            .address = value_of(parked == Address::Null ? futex : parked)};
  struct Mutex {
    int32_t state, count, owner, users;
  };
  const auto mutex = heap_.memory().read<Mutex>(futex);
  const bool is_plain_wait = (static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK) == FUTEX_WAIT;
  if (!mutex || !is_plain_wait || call.arguments[2] != 2 || mutex->state != 2 || mutex->users < 1)
    return wait;
  const auto owner = std::ranges::find(threads_, mutex->owner, &SeenThread::namespace_tid);
  if (owner == threads_.end()) return wait;
  wait.what = "a mutex in native code";
  wait.holder = Holder{.tid = owner->tid};
  return wait;
}

Wait LockWaits::named_wait(WaitKind kind, std::string_view pattern, Address object,
                           const SeenThread& thread) {
  std::span<const FramePlace> callers = thread.stack.places;
  while (!callers.empty() && is_in_primitive(callers.back()))
    callers = callers.first(callers.size() - 1);
  const std::string name = names_.name_of(object, callers);
  const std::string type(kind == WaitKind::Lock ? "Lock" : bare_name(heap_.type_name(object)));
  const std::string subject =
      name.empty() ? fmt::format("{} at {:#x}", type, value_of(object)) : type + " " + name;
  return {.kind = kind,
          .what = fmt::format(fmt::runtime(pattern), subject),
          .name = name,
          .address = value_of(object)};
}

bool LockWaits::is_in_primitive(const FramePlace& place) const {
  return is_in(stacks_, place.id, "threading.py") || is_in(stacks_, place.id, "queue.py") ||
         is_in(stacks_, place.id, "concurrent/futures/_base.py");
}

}  // namespace truestack
