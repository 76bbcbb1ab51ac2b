// perfmap.h for C++17. Nothing here throws.

#ifndef TRUESTACK_PERFMAP_HPP
#define TRUESTACK_PERFMAP_HPP

#include <truestack/perfmap.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>

namespace truestack::perfmap {
namespace detail {

inline std::error_code to_error(int result) noexcept { return {-result, std::generic_category()}; }

}  // namespace detail

inline std::error_code init() noexcept { return detail::to_error(truestack_perfmap_init()); }

inline std::error_code write(const void* code, std::size_t size, std::string_view name) noexcept {
  return detail::to_error(truestack_perfmap_write_n(code, size, name.data(), name.size()));
}

inline std::error_code copy(const std::string& path) noexcept {
  return detail::to_error(truestack_perfmap_copy(path.c_str()));
}

inline void inherit_on_fork(bool inherit = true) noexcept {
  truestack_perfmap_inherit_on_fork(inherit ? 1 : 0);
}

inline std::error_code close() noexcept { return detail::to_error(truestack_perfmap_close()); }

}  // namespace truestack::perfmap

#endif
