// The compiler makes calls of these two. A sanitizer stands in for the C library's, and would
// report the freed memory that a walk may read. The library exports neither.

#include <cstddef>
#include <cstdint>

namespace {

using Word [[gnu::may_alias, gnu::aligned(1)]] = uint64_t;

// Or the compiler would turn each loop into a call of itself.
void keep_as_written() { asm volatile(""); }

}  // namespace

extern "C" void* memcpy(void* to, const void* from, size_t size) {
  auto* target = static_cast<char*>(to);
  const auto* source = static_cast<const char*>(from);
  size_t done = 0;
  constexpr size_t kStride = 32;  // so few are copied in line
  for (; size - done >= kStride; done += kStride, keep_as_written())
    __builtin_memcpy(target + done, source + done, kStride);
  for (; size - done >= sizeof(Word); done += sizeof(Word), keep_as_written())
    *reinterpret_cast<Word*>(target + done) = *reinterpret_cast<const Word*>(source + done);
  for (; done < size; ++done, keep_as_written()) target[done] = source[done];
  return to;
}

extern "C" void* memset(void* to, int byte, size_t size) {
  auto* target = static_cast<char*>(to);
  for (size_t done = 0; done < size; ++done, keep_as_written())
    target[done] = static_cast<char>(byte);
  return to;
}
