#pragma once

// The rules of the C interface, which the Python package loads with ctypes. The two are released
// together, so it may change with any release.
//
// - No exception crosses it. A function that can fail takes `char** error` last, and sets that to a
//   notice, as app/wire.h spells it. Its result is then zero.
// - Returned text, notices too, is the caller's to give to truestack_free.
// - Lists of strings end with a null pointer.

#include <exception>
#include <string>
#include <vector>

#define TRUESTACK_EXPORT extern "C" __attribute__((visibility("default")))

namespace truestack::capi {

// Throws std::bad_alloc.
char* hand_over(const std::string& text);

std::vector<std::string> to_strings(const char* const* list);

// Sets `error` from the exception that is being handled.
void report_exception(const std::exception& failure, char** error) noexcept;

template <typename Job>
auto guarded(char** error, Job job) -> decltype(job()) {
  try {
    return job();
  } catch (const std::exception& failure) {
    report_exception(failure, error);
    return {};
  }
}

}  // namespace truestack::capi
