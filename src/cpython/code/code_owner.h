#pragma once

#include "cpython/code/code_cache.h"

namespace truestack {

// Gives a generated method the name of its class, if `owner` proves to lead to its code. From 3.11
// that is a frame's function. Before, it is the class of its first argument, or that argument if
// it is a class.
void name_for_owner(CodeCache::Entry& entry, Address owner, const Layout& layout, Memory& memory);

// Such an owner. The frame may have ended.
Address owner_in_frame(Address frame, const Layout& layout, Memory& memory);

}  // namespace truestack
