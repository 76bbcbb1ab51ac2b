#pragma once

#include <string_view>

#include "model/stacks.h"

namespace truestack {

// Whether `pattern` is all of `text`, where `*` stands for any characters. Nothing else is
// special, because names are full of brackets, dots and question marks.
bool matches(std::string_view pattern, std::string_view text);

// Whether `pattern` is the function's name (`Job.run`) or an end of it (`run`), its file or an end
// of that (`app.py`), its package or its library. A module's body is also `import pkg.module`.
bool matches(std::string_view pattern, const Stacks& stacks, const Function& function);

}  // namespace truestack
