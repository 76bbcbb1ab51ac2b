#include "dump/waits/lock_claims.h"

#include <algorithm>

#include "dump/waits/lock_objects.h"

namespace truestack {
namespace {

constexpr size_t kMaxFrames = 512;
constexpr int kMaxNestedGenerators = 3;

void raise(Claims& claims, Address lock, Evidence evidence) {
  claims[lock] = std::max(claims[lock], evidence);
}

}  // namespace

Claims ClaimFinder::claims_of(const SeenThread& thread) {
  Claims claims;
  const std::span<const FramePlace> places = thread.stack.places;
  for (const FramePlace& place : places.last(std::min(places.size(), kMaxFrames))) {
    const FrameValues frame(heap_, place.frame);
    if (frame.scope().code != place.code) break;
    add_frame(frame, claims, 0);
    // A Condition lets go of its lock for the length of a wait.
    const Address self = frame.scope().variable("self");
    if (heap_.is_instance(self, "Condition") && frame.scope().variable("waiter") != Address::Null)
      claims.erase(heap_.attribute(self, "_lock"));
    if (!heap_.is_instance(self, "Timer")) continue;
    for (const Address lock : locks_released_by(heap_.attribute(self, "function"), Address::Null))
      raise(claims, lock, Evidence::WillRelease);
  }
  return claims;
}

void ClaimFinder::add_frame(const FrameValues& frame, Claims& claims, int depth) {
  add_with_blocks(frame, claims, depth);
  add_calls(frame, claims);
}

void ClaimFinder::add_with_blocks(const FrameValues& frame, Claims& claims, int depth) {
  const Layout& layout = heap_.layout();
  // From 3.14 a method and its object lie side by side; before, they are one bound method.
  const std::vector<Address> values = frame.guarded_values();
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_bound = heap_.type_name(values[i]) == "method";
    const Address callable = is_bound ? heap_.field(values[i], layout.method_function) : values[i];
    const Address next = i + 1 < values.size() ? values[i + 1] : Address::Null;
    const Address self = is_bound ? heap_.field(values[i], layout.method_self) : next;
    for (const Address lock : locks_released_by(callable, self))
      raise(claims, lock, Evidence::Inside);
    if (depth < kMaxNestedGenerators && heap_.is_instance(self, "_GeneratorContextManager")) {
      const Address generator = heap_.attribute(self, "gen");
      if (heap_.type_name(generator) == "generator")
        add_frame(FrameValues::of_generator(heap_, generator), claims, depth + 1);
    }
  }
}

void ClaimFinder::add_calls(const FrameValues& frame, Claims& claims) {
  const LockCalls calls = find_lock_calls(heap_, opcodes_, frame.scope(), frame.unit());
  std::map<Address, bool> last_is_release;
  std::map<Address, bool> next_is_release;
  for (const LockCall& call : calls.before) {
    for (const Address lock : locks_behind(call.receiver)) last_is_release[lock] = call.is_release;
  }
  for (const LockCall& call : calls.after) {
    for (const Address lock : locks_behind(call.receiver))
      next_is_release.try_emplace(lock, call.is_release);
  }
  for (const auto& [lock, is_release] : next_is_release) {
    if (is_release && !last_is_release.contains(lock)) raise(claims, lock, Evidence::WillRelease);
  }
  for (const auto& [lock, is_release] : last_is_release) {
    if (is_release) {
      claims.erase(lock);  // which overrules a with block or a caller
    } else {
      raise(claims, lock, next_is_release[lock] ? Evidence::Inside : Evidence::Acquired);
    }
  }
}

// `callable` is an __exit__ or release method, of a lock or of a class that wraps one.
std::vector<Address> ClaimFinder::locks_released_by(Address callable, Address self) {
  const Layout& layout = heap_.layout();
  const std::string type = heap_.type_name(callable);
  if (type != "function") {
    const Address lock = type == "method_descriptor" ? self : builtin_receiver(heap_, callable);
    return is_plain_lock(heap_, lock) ? std::vector{lock} : std::vector<Address>();
  }
  const auto [known, is_new] = released_.try_emplace({callable, self});
  if (!is_new) return known->second;
  const Scope scope{.code = heap_.field(callable, layout.function_code),
                    .globals = heap_.field(callable, layout.function_globals),
                    .variables = {{"self", self}},
                    .first_cell = 1};
  // A lock that the method takes itself, as a readers' counter does, is not held until then.
  std::map<Address, bool> first_is_release;
  for (const LockCall& call : find_lock_calls(heap_, opcodes_, scope, -1).after) {
    for (const Address lock : locks_behind(call.receiver))
      first_is_release.try_emplace(lock, call.is_release);
  }
  for (const auto& [lock, is_release] : first_is_release) {
    if (is_release) known->second.push_back(lock);
  }
  return known->second;
}

std::vector<Address> ClaimFinder::locks_behind(Address receiver) {
  if (is_plain_lock(heap_, receiver)) return {receiver};
  return locks_released_by(heap_.attribute(receiver, "release"), receiver);
}

}  // namespace truestack
