#include "analysis/code/pattern.h"

#include <string>

#include "analysis/code/imports.h"
#include "analysis/code/origin.h"
#include "base/text_fields.h"
#include "model/function_names.h"

namespace truestack {
namespace {

bool matches_end(std::string_view pattern, std::string_view text, std::string_view separator) {
  return matches(pattern, text) ||
         matches(std::string("*").append(separator).append(pattern), text);
}

// A path doesn't tell where the name of one of the user's modules begins.
bool is_import_of(std::string_view pattern, const Origin& origin) {
  if (!pattern.starts_with(kImportPrefix)) return false;
  pattern.remove_prefix(kImportPrefix.size());
  const std::string module = dotted_name(origin.path);
  return origin.is_library() ? matches(pattern, module) : matches_end(pattern, module, ".");
}

}  // namespace

bool matches(std::string_view pattern, std::string_view text) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  text.remove_prefix(star);
  while (true) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return text.ends_with(pattern);
    const size_t at = text.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + star);
  }
}

bool matches(std::string_view pattern, const Stacks& stacks, const Function& function) {
  const std::string_view name =
      is_module_body(stacks[function.name]) ? kModuleBody : std::string_view(stacks[function.name]);
  const std::string_view without_parameters = name.substr(0, name.find('(', 1));
  if (matches_end(pattern, name, ".") || matches_end(pattern, without_parameters, "::"))
    return true;
  // Otherwise `test_*` or `*parse*` would take in every function of a folder that is named so.
  const bool may_be_a_path = pattern.find_first_of("./") != std::string_view::npos;
  if (may_be_a_path && matches_end(pattern, stacks[function.file], "/")) return true;
  const Origin origin = origin_of(stacks, function);
  if (name == kModuleBody && is_import_of(pattern, origin)) return true;
  return pattern == origin.package || pattern == origin.library ||
         (!stacks[function.file].empty() && pattern == base_name(stacks[function.file]));
}

}  // namespace truestack
