#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "agent/count/flow.h"
#include "agent/count/python.h"

namespace truestack::counter {

struct FunctionName {
  std::string name;
  std::string file;
  int32_t line = kUnknown;
  bool is_builtin = false;

  auto operator<=>(const FunctionName&) const = default;
};

// A name and its number, from 1.
using KnownFunction = std::pair<const FunctionName, uint32_t>;

enum class Owner : uint8_t {
  Program,
  Counter,  // our Python code: neither it nor what it calls is counted
  Relay,    // our Python code that calls the program's
};

// What code objects with the same name, bytecode and lines share.
struct Body {
  const KnownFunction* function;
  Owner owner;
  Flow flow;  // its quiet ways need the lock
};

// Every function seen so far. It holds no reference to a Python object, and forgets nothing, so
// code that is compiled again and again takes no more memory.
class Catalog {
 public:
  Catalog(const Python& python, std::mutex& lock);

  // Both take the lock.
  Body& body_of(const Object* code);
  const KnownFunction& builtin(const Object* callable);

 private:
  struct Seen {
    uint32_t serial = 0;
    Body* body = nullptr;
  };

  const KnownFunction& intern(FunctionName name);

  const Python& python_;
  std::mutex& lock_;
  Dialect dialect_;
  std::map<FunctionName, uint32_t> functions_;
  std::unordered_map<std::string, Body> bodies_;
  std::unordered_map<const Object*, Seen> codes_;
  std::unordered_map<const MethodDefinition*, const KnownFunction*> builtins_;
};

}  // namespace truestack::counter
