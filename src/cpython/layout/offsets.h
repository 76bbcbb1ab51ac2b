#pragma once

// Fills a Layout. The agent does that too, so nothing here allocates or throws.

#include "cpython/layout/layout.h"

namespace truestack {

// Nothing for a version that we don't know.
std::optional<Layout> compiled_layout(PythonVersion version);

// `words` are the first of _PyRuntime, where CPython publishes its offsets from 3.13. Nothing also
// if they make no sense.
std::optional<Layout> published_layout(PythonVersion version, std::span<const int64_t> words);
size_t count_published_words(PythonVersion version);

struct MinorVersions {
  int first = 0;
  int last = 0;
};
MinorVersions supported_minors(bool free_threaded);

}  // namespace truestack
