#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "cpython/objects/objects.h"
#include "os/memory/page_cache.h"

namespace truestack {

struct Named {
  std::string name;
  Address value{};
};

// A target's objects, for browsing rather than sampling: what has been read is remembered until
// forget(). Any address may be given; one that holds no object gives nothing.
class Heap {
 public:
  Heap(const Layout& layout, Memory& memory)
      : layout_(layout), pages_(memory), objects_(layout, pages_) {}

  const Layout& layout() const { return layout_; }
  Memory& memory() { return pages_; }
  Objects& objects() { return objects_; }
  void forget();

  Address field(Address object, int64_t offset) { return pages_.pointer(object + offset); }
  // A frame's reference, without its tags.
  Address reference(Address slot);
  std::string text(Address string);

  // The names of the object's type and its bases, most derived first. Never empty.
  const std::vector<std::string>& lineage(Address object);
  const std::string& type_name(Address object) { return lineage(object).front(); }
  bool is_instance(Address object, std::string_view type_name);
  bool looks_freed(Address object) {
    return truestack::looks_freed(layout_, value_of(field(object, 0)));
  }

  // Those in its __dict__ and its __slots__.
  std::vector<Named> attributes(Address object, size_t most);
  // Also looks in its class and the bases. No descriptor is run.
  Address attribute(Address object, std::string_view name);

 private:
  std::vector<Address> types_of(Address object);
  std::vector<Named> slots(Address object);

  const Layout& layout_;
  PageCache pages_;
  Objects objects_;
  std::unordered_map<Address, std::vector<std::string>> lineages_;
};

}  // namespace truestack
