#pragma once

// The agent is the library in LD_PRELOAD, or one that the Python API loads. Its loader follows into
// children, and in those that have a CPython starts the timer and the heap's hooks, or brings in
// the counter. It uses only what every glibc and musl have, without symbol versions, so that it
// loads wherever the variable gets to, also by way of programs that it can't enter.

#include <dlfcn.h>

#include "agent/loader/follower.h"

namespace truestack::loader {

// It isn't following if there is no truestack to report to.
const Follower& follower();

// The function that one of ours stands in for. dlsym is not safe after vfork, so a constructor asks
// first; the constructors of other libraries may run before it.
template <typename Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  Function* get() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  Function* function_ = nullptr;
};

// Or else under musl, whichever the agent was built with.
inline bool is_under_glibc() { return dlsym(RTLD_DEFAULT, "gnu_get_libc_version") != nullptr; }

void find_exec_functions();
void find_wait_functions();

}  // namespace truestack::loader
