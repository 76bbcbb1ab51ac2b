#include "agent/count/catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "cpython/code/generated_names.h"

namespace truestack::counter {
namespace {

constexpr std::string_view kBuiltinFile = "<built-in>";

// The modules of our package that count, and that read the counts.
constexpr std::array<std::string_view, 10> kOwnFiles{
    "/truestack/__init__.py",    "/truestack/_count.py",  "/truestack/_test_gate.py",
    "/truestack/_profile.py",    "/truestack/_capi.py",   "/truestack/_rows.py",
    "/truestack/_tables.py",     "/truestack/_errors.py", "/truestack/_children.py",
    "/truestack/_test_random.py"};

Owner owner_of(const FunctionName& function) {
  const auto is_its_file = [&](std::string_view end) { return function.file.ends_with(end); };
  if (std::ranges::none_of(kOwnFiles, is_its_file)) return Owner::Program;
  return function.name.ends_with("run_counted") ? Owner::Relay : Owner::Counter;
}

// Without columns, which would tell equal expressions of different widths apart.
std::vector<Location> lines_only(std::vector<Location> locations) {
  const auto repeats = std::ranges::unique(locations, {}, &Location::line);
  locations.erase(repeats.begin(), repeats.end());
  return locations;
}

}  // namespace

Catalog::Catalog(const Python& python, std::mutex& lock)
    : python_(python), lock_(lock), dialect_(python.version, python.layout) {}

const KnownFunction& Catalog::intern(FunctionName name) {
  return *functions_.try_emplace(std::move(name), functions_.size() + 1).first;
}

Body& Catalog::body_of(const Object* code) {
  const uint32_t serial = python_.serial_of(code);
  {
    const std::scoped_lock guard(lock_);
    const auto seen = codes_.find(code);
    if (seen != codes_.end() && seen->second.serial == serial) return *seen->second.body;
  }

  // Python may stop this thread in any of its functions, so they are called without the lock.
  const Layout& layout = python_.layout;
  FunctionName name{text_of(field<Object*>(code, layout.code_name)),
                    text_of(field<Object*>(code, layout.code_file)),
                    field<int32_t>(code, layout.code_first_line)};
  if (const std::string method(generated_method(name.name, name.file)); !method.empty()) {
    if (std::string found = python_.name_in_class(code, method); names_method(found, method))
      name.name = std::move(found);
  }
  const auto locations = lines_only(decode_line_table(
      layout.line_table, python_.bytes_of(field<Object*>(code, layout.code_lines)), name.line));
  const Reference bytes = attribute(code, "co_code");
  const std::string_view bytecode = python_.bytes_of(bytes.get());

  const std::scoped_lock guard(lock_);
  const KnownFunction& function = intern(std::move(name));
  std::string key = fmt::format("{} ", function.second);
  for (const Location& each : locations) key += fmt::format("{}:{} ", each.first_unit, each.line);
  key += ';';
  key += bytecode;
  auto found = bodies_.find(key);
  if (found == bodies_.end()) {
    Flow flow = python_.has_monitoring()
                    ? Flow(dialect_, bytecode, field<uint32_t>(code, layout.code_first_traceable),
                           locations)
                    : Flow(static_cast<uint32_t>(bytecode.size() / 2), locations);
    found =
        bodies_.emplace(std::move(key), Body{&function, owner_of(function.first), std::move(flow)})
            .first;
  }
  codes_[code] = {serial, &found->second};
  return found->second;
}

const KnownFunction& Catalog::builtin(const Object* callable) {
  const MethodDefinition* definition = python_.definition_of(callable);
  {
    const std::scoped_lock guard(lock_);
    if (const auto seen = builtins_.find(definition); seen != builtins_.end()) return *seen->second;
  }
  FunctionName name{python_.builtin_name(callable), std::string(kBuiltinFile), kUnknown, true};
  const std::scoped_lock guard(lock_);
  return *(builtins_[definition] = &intern(std::move(name)));
}

}  // namespace truestack::counter
