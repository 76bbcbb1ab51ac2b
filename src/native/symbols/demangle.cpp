#include "native/symbols/demangle.h"

#include <cxxabi.h>

// Without this, libiberty declares a basename that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "base/text_fields.h"

namespace truestack {
namespace {

std::string_view without_parameters(std::string_view name) {
  const size_t close = name.rfind(')');
  // As in `(anonymous namespace)::f`, which is how Rust's functions and C++'s data end.
  if (close == std::string_view::npos || name.find("::", close) != std::string_view::npos)
    return name;
  int open = 0;
  for (size_t i = close; i > 0; --i) {
    if (name[i] == ')') ++open;
    if (name[i] == '(' && --open == 0) return name.substr(0, i);
  }
  return name;
}

// Only templates have one.
std::string_view without_return_type(std::string_view name) {
  if (!name.ends_with('>')) return name;
  size_t start = 0;
  int open = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (open == 0 && name.substr(i).starts_with("operator")) break;
    if (name[i] == '<' || name[i] == '(') ++open;
    if (name[i] == '>' || name[i] == ')') --open;
    const bool is_qualifier = name.substr(i).starts_with(" const::");
    if (name[i] == ' ' && open == 0 && !is_qualifier) start = i + 1;
  }
  return name.substr(start);
}

using Allocated = std::unique_ptr<char, void (*)(void*)>;

bool starts_with_digit(std::string_view text) {
  return !text.empty() && text.front() >= '0' && text.front() <= '9';
}

// `__pyx_pw_5numpy_6random_9Generator_13random` has a kind, then the package, module and class with
// their lengths, then the function, after a serial number if it is a `def`.
std::optional<std::string> cython_name(std::string_view symbol) {
  constexpr std::string_view kFused = "__pyx_fuse_";
  constexpr std::string_view kPrefix = "__pyx_";
  if (symbol.starts_with(kFused))
    symbol.remove_prefix(std::min(symbol.find(kPrefix, 1), symbol.size()));
  if (!symbol.starts_with(kPrefix)) return std::nullopt;
  symbol.remove_prefix(kPrefix.size());
  const std::string_view kind = symbol.substr(0, symbol.find('_') + 1);
  if (kind != "f_" && kind != "pf_" && kind != "pw_" && kind != "gb_") return std::nullopt;
  symbol.remove_prefix(kind.size());

  const bool is_always_numbered = kind == "pw_" || kind == "gb_";
  std::string name;
  while (starts_with_digit(symbol)) {
    const size_t length = take_number(symbol);
    if (length >= symbol.size() || length + 1 == symbol.size() || symbol[length] != '_' ||
        (is_always_numbered && !starts_with_digit(symbol.substr(length + 1))))
      break;
    name.append(symbol.substr(0, length)).append(".");
    symbol.remove_prefix(length + 1);
  }
  return name.empty() || symbol.empty() ? std::nullopt : std::optional(name.append(symbol));
}

std::string_view without_copy_ending(std::string_view symbol) {
  for (const std::string_view ending : {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.",
                                        ".localalias", ".llvm.", ".__uniq.", ".warm", ".org."}) {
    const size_t at = symbol.find(ending, 1);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = symbol.substr(at + ending.size());
    if (ending.ends_with('.') ? starts_with_digit(rest) : rest.empty() || rest.starts_with('.'))
      symbol = symbol.substr(0, at);
  }
  return symbol;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  // Without the prefix, a C function called `f` would come back as the type `float`.
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return std::string(symbol);
  const std::string mangled(symbol.substr(0, symbol.find('@')));
  const std::string_view ending = symbol.substr(mangled.size());
  // Rust's older symbols are valid C++ too.
  if (const Allocated rust(rust_demangle(mangled.c_str(), 0), std::free); rust)
    return std::string(rust.get()).append(ending);
  const Allocated plain(abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!plain) return std::string(symbol);
  return std::string(without_return_type(without_parameters(plain.get()))).append(ending);
}

std::string plain_name(std::string_view symbol) {
  symbol =
      without_copy_ending(symbol.substr(0, std::min(symbol.find("@@"), symbol.find("@GLIBC"))));
  std::string name = demangle(symbol);
  // numba puts a hash of the compiler's options there.
  for (size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;)
    name.erase(tag, std::min(name.find(']', tag), name.size()) - tag + 1);
  return cython_name(name).value_or(name);
}

}  // namespace truestack
