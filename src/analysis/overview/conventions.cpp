#include "analysis/overview/conventions.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"
#include "base/text_fields.h"
#include "model/function_names.h"

namespace truestack {
namespace {

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

Conventions of_own(std::string_view full_name, std::string_view file) {
  const std::string_view name = bare_name(full_name);
  const bool is_special = name.starts_with("__") && name.ends_with("__");
  const bool is_test = name.starts_with("test");
  const bool is_wrapper =
      !is_test && (is_named_as_wrapper(name) || has_any(lower_case(full_name), {"middleware"}) ||
                   base_name(file).starts_with("middleware"));
  return {.can_be_entry = !is_special && !is_wrapper && !is_anonymous(name) &&
                          !is_module_body(full_name) && !name.starts_with("pytest_"),
          .is_test = is_test,
          .is_wrapper = is_wrapper};
}

Conventions of_library(std::string_view name, const Origin& origin) {
  const bool is_installed = origin.kind == Origin::Kind::Installed;
  // The standard library has few frameworks, and many functions with such names.
  if (!is_installed &&
      !is_one_of(origin.package, {"unittest", "http", "socketserver", "wsgiref", "xmlrpc"}))
    return {};
  Conventions result{.is_installed = is_installed};
  result.runs_tests = has_any(name, {"runtest_", "fixture", "_callTestMethod", "_callSetUp",
                                     "_callTearDown", "_handleClassSetUp"});
  result.has_job = result.runs_tests || name == "dispatch" ||
                   has_any(name, {"get_response", "dispatch_request", "wsgi_app", "endpoint",
                                  "trace_task", "perform_job"});
  result.calls_next = name == "call_next";
  result.dispatches = result.has_job || result.calls_next ||
                      is_one_of(name, {"_handle", "invoke"}) ||
                      has_any(name, {"handle_request", "handle_one_request", "run_wsgi"}) ||
                      base_name(origin.path) == "routing.py";
  result.is_layer = has_any(origin.path, {"/middleware/"});
  result.collects =
      is_one_of(name, {"perform_collect", "_importconftest", "discover", "loadTestsFromName"}) &&
      is_one_of(origin.package, {"_pytest", "unittest"});
  result.serves = name == "serve_forever";
  return result;
}

}  // namespace

Conventions conventions_of(const Stacks& stacks, const OwnCode& own, FunctionId id) {
  const Function& function = stacks[id];
  if (own.is_own(id)) return of_own(stacks[function.name], stacks[function.file]);
  if (function.kind != FrameKind::Python) return {};
  return of_library(bare_name(stacks[function.name]), origin_of(stacks, function));
}

}  // namespace truestack
