#include "cpython/suspended/task_kinds.h"

#include <algorithm>
#include <array>
#include <utility>

namespace truestack {
namespace {

constexpr size_t kMaxBases = 32;
constexpr size_t kMaxRemembered = 4096;

using NamedKind = std::pair<std::string_view, ObjectKind>;

constexpr std::array<NamedKind, 17> kKinds{{
    {"coroutine", ObjectKind::Coroutine},
    {"async_generator", ObjectKind::Coroutine},
    {"generator", ObjectKind::Generator},
    {"coroutine_wrapper", ObjectKind::Wrapper},
    {"async_generator_asend", ObjectKind::Wrapper},
    {"async_generator_athrow", ObjectKind::Wrapper},
    {"anext_awaitable", ObjectKind::Wrapper},
    {"_asyncio.Task", ObjectKind::Task},
    {"_asyncio.Future", ObjectKind::Future},
    {"Task", ObjectKind::PythonTask},
    {"Future", ObjectKind::PythonFuture},
    {"TaskGroup", ObjectKind::TaskGroup},
    {"_AsyncIoGreenlet", ObjectKind::AwaitedGreenlet},
    {"builtin_function_or_method", ObjectKind::Builtin},
    {"method", ObjectKind::Method},
    {"function", ObjectKind::Function},
    {"functools.partial", ObjectKind::Partial},
}};

// A class may have any name, so the oldest base that we know decides. Only tasks refine it.
ObjectKind combine(ObjectKind derived, ObjectKind base) {
  const bool is_refined = (derived == ObjectKind::Task && base == ObjectKind::Future) ||
                          (derived == ObjectKind::PythonTask && base == ObjectKind::PythonFuture);
  return is_refined ? derived : base;
}

}  // namespace

std::optional<TrioFields> trio_fields(Objects& objects, Address type) {
  constexpr int64_t kLargestTask = 1024;
  const std::vector<SlotMember> members = objects.slot_members(type);
  TrioFields fields;
  for (const auto& [name, offset] :
       {std::pair<std::string_view, int64_t*>{"coro", &fields.coroutine},
        {"_runner", &fields.runner},
        {"_next_send_fn", &fields.next_step},
        {"_parent_nursery", &fields.nursery},
        {"name", &fields.name}}) {
    const auto found = std::ranges::find(members, name, &SlotMember::name);
    if (found == members.end() || found->offset < 0 || found->offset > kLargestTask)
      return std::nullopt;
    *offset = found->offset;
    fields.size = std::max(fields.size, static_cast<size_t>(found->offset + kPointerSize));
  }
  return fields;
}

ObjectKind ObjectKinds::of_type(Address type) {
  if (type == Address::Null) return ObjectKind::Other;
  if (const auto known = by_type_.find(type); known != by_type_.end()) return known->second;
  ObjectKind kind = ObjectKind::Other;
  Address base = type;
  for (size_t step = 0; base != Address::Null && step < kMaxBases; ++step) {
    const std::string name = objects_.type_name(base);
    if (name.empty()) return ObjectKind::Other;
    const auto* named = std::ranges::find(kKinds, name, &NamedKind::first);
    if (named != kKinds.end()) kind = combine(kind, named->second);
    base = memory_.pointer(base + layout_.type_base);
  }
  if (const auto fields =
          kind == ObjectKind::PythonTask ? trio_fields(objects_, type) : std::nullopt) {
    kind = ObjectKind::TrioTask;
    trio_ = *fields;
  }
  if (by_type_.size() > kMaxRemembered) by_type_.clear();
  return by_type_[type] = kind;
}

}  // namespace truestack
