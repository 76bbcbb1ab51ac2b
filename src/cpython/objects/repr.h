#pragma once

#include <string>

#include "cpython/objects/heap.h"

namespace truestack {

// The object much as repr() spells it, from its memory alone. An ellipsis stands for whatever
// would make it longer than a line or two.
std::string repr(Heap& heap, Address object);

}  // namespace truestack
