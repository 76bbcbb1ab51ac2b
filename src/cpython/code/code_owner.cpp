#include "cpython/code/code_owner.h"

#include "cpython/code/generated_names.h"

namespace truestack {

void name_for_owner(CodeCache::Entry& entry, Address owner, const Layout& layout, Memory& memory) {
  constexpr size_t kMostBases = 32;
  const std::string method(generated_method(entry.code.name(), entry.code.file()));
  Objects objects(layout, memory);
  const auto runs_code = [&](Address function) {
    return memory.pointer(function + layout.function_code) == entry.address;
  };
  std::string name;
  if (layout.heap_frames) {
    Address type = owner;
    for (size_t i = 0; type != Address::Null && i < kMostBases && name.empty(); ++i) {
      // __new__ is wrapped in a staticmethod.
      const Address value = objects.instance_attribute(type, method);
      if (runs_code(value) || runs_code(memory.pointer(value + layout.object_body)))
        name = objects.type_name(type) + "." + method;
      type = memory.pointer(type + layout.type_base);
    }
  } else if (auto text = objects.string(memory.pointer(owner + layout.function_name));
             text && runs_code(owner)) {
    name = std::move(text->text);
  }
  entry.code.offer_name(names_method(name, method) ? name : "");
}

Address owner_in_frame(Address frame, const Layout& layout, Memory& memory) {
  if (!layout.heap_frames)
    return Address{value_of(memory.pointer(frame + layout.frame_function)) &
                   ~layout.reference_tags};
  const Address argument = memory.pointer(frame + layout.frame_locals);
  const Address type = memory.pointer(argument + layout.object_type);
  const uint64_t flags = memory.read<uint64_t>(type + layout.type_flags).value_or(0);
  return (flags & TS_TYPE_SUBCLASS) != 0 ? argument : type;
}

}  // namespace truestack
