#include "cpython/objects/modules.h"

#include <utility>

namespace truestack {

Address Modules::find(const Interpreter& interpreter, std::string_view name) {
  constexpr size_t kMostAnswers = 1024;  // interpreters may come and go without end
  if (answers_.size() > kMostAnswers) answers_.clear();
  Answer& answer = answers_[{interpreter.address, interpreter.id, std::string(name)}];
  const Address dict = memory_.pointer(interpreter.address + layout_.interpreter_modules);
  const uint64_t count = memory_.read<uint64_t>(dict + layout_.dict_used).value_or(0);
  if (std::exchange(answer.modules, count) != count)
    answer.module = objects_.module(interpreter.address, name);
  return answer.module;
}

}  // namespace truestack
