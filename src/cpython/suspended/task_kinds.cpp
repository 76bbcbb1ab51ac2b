#include "cpython/suspended/task_kinds.h"

#include <algorithm>
#include <array>
#include <utility>

namespace truestack {
namespace {

constexpr size_t kMaxBases = 32;
constexpr size_t kMaxRemembered = 4096;

using Named = std::pair<std::string_view, ObjectKind>;

constexpr std::array<Named, 16> kKinds{{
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

ObjectKind ObjectKinds::of_type(Address type) {
  if (type == Address::Null) return ObjectKind::Other;
  if (const auto known = by_type_.find(type); known != by_type_.end()) return known->second;
  ObjectKind kind = ObjectKind::Other;
  Address base = type;
  for (size_t step = 0; base != Address::Null && step < kMaxBases; ++step) {
    const std::string name = objects_.type_name(base);
    if (name.empty()) return ObjectKind::Other;
    const auto* named = std::ranges::find(kKinds, name, &Named::first);
    if (named != kKinds.end()) kind = combine(kind, named->second);
    base = memory_.pointer(base + layout_.type_base);
  }
  if (by_type_.size() > kMaxRemembered) by_type_.clear();
  return by_type_[type] = kind;
}

}  // namespace truestack
