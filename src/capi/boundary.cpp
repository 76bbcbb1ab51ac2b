#include "capi/boundary.h"

#include <cstdlib>
#include <cstring>
#include <new>

#include "app/wire.h"
#include "base/out_of_memory.h"
#include "formats/io/progress.h"

namespace truestack::capi {
namespace {

[[gnu::constructor]] void on_load() { hide_progress(); }

}  // namespace

char* hand_over(const std::string& text) {
  char* copy = strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

std::vector<std::string> to_strings(const char* const* list) {
  std::vector<std::string> strings;
  for (; *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

void report_exception(const std::exception& failure, char** error) noexcept {
  try {
    if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) throw;
    *error = hand_over(as_line(notice_of(failure)));
  } catch (const std::bad_alloc&) {
    *error = strdup(OutOfMemory().what());
  }
}

TRUESTACK_EXPORT void truestack_free(char* text) { std::free(text); }

}  // namespace truestack::capi
