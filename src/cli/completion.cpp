
#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "app/formats.h"
#include "base/error.h"
#include "base/text_fields.h"
#include "cli/command.h"

namespace truestack {
namespace {

using Words = std::vector<std::string>;

// Each shell asks us, so an installed script stays right across upgrades. No answer means files.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kScripts{{
    {"bash", R"(_truestack() {
  mapfile -t COMPREPLY < <(truestack completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _truestack truestack
)"},
    {"zsh", R"zsh(_truestack() {
  local -a found=(${(f)"$(truestack completion zsh -- "${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _truestack truestack
)zsh"},
    {"fish", R"(function __truestack_words
  set -l current (commandline -ct)
  truestack completion fish -- (commandline -opc)[2..] "$current" | string match -r .+
end
complete -c truestack -f -n '__truestack_words >/dev/null' -a '(__truestack_words)'
)"},
}};

Words split_at_commas(std::string_view list) {
  Words words;
  for (const std::string_view word : split_fields(list, ',')) words.emplace_back(trim(word));
  return words;
}

Words values_of(const Option& option) {
  if (option.value_name == "FORMAT") return split_at_commas(writable_formats());
  if (option.value_name == "ENGINE") return {"auto", "bpf", "timer", "peek", "pause"};
  if (option.value_name == "MODE")
    return {"wall",  "cpu",  "gil",  "gil-wait",  "exception",
            "tasks", "peak", "held", "allocated", "growth"};
  if (option.value_name == "GROUP")
    return {"function", "entry", "thread", "process", "file", "package", "library"};
  if (option.value_name == "COLUMN") return {"self", "total"};
  if (option.value_name == "html") return {"html"};
  return {};
}

// The last of `typed` is the word at the cursor.
Words candidates(const std::vector<Command>& commands, std::span<const std::string> typed) {
  Words words{"--help"};
  if (typed.size() == 1) {
    words.emplace_back("--version");
    for (const Command& command : commands) words.push_back(command.name);
    return words;
  }
  const auto command = std::ranges::find(commands, typed.front(), &Command::name);
  const auto before = typed.first(typed.size() - 1);
  if (command == commands.end() || std::ranges::count(before, "--") != 0) return {};
  for (const Option& option : command->options) {
    if (!option.names.starts_with('-') || option.help.empty()) continue;
    const Words names = split_at_commas(option.names);
    if (!option.value_name.empty() && std::ranges::count(names, before.back()) != 0)
      return values_of(option);
    words.insert(words.end(), names.begin(), names.end());
  }
  return typed.back().starts_with('-') ? words : Words{};
}

struct CompletionArguments {
  std::string shell;
  Words typed;
};

int complete(const std::vector<Command>& commands, const CompletionArguments& arguments) {
  const auto* script =
      std::ranges::find(kScripts, arguments.shell, [](const auto& each) { return each.first; });
  if (script == kScripts.end()) {
    throw Error("there is no completion for '{}'. Choose bash, zsh or fish.", arguments.shell);
  }
  if (arguments.typed.empty()) {
    print_text(script->second);
    return 0;
  }
  for (const std::string& word : candidates(commands, arguments.typed)) {
    if (word.starts_with(arguments.typed.back())) print_text(word + '\n');
  }
  return 0;
}

}  // namespace

Command completion_command(const std::vector<Command>& commands) {
  auto arguments = std::make_shared<CompletionArguments>();
  return {
      .name = "completion",
      .summary = "Print a script that makes a shell complete commands and options",
      .examples =
          "  source <(truestack completion bash)   # in ~/.bashrc\n"
          "  source <(truestack completion zsh)    # in ~/.zshrc, after compinit\n"
          "  truestack completion fish | source    # in ~/.config/fish/config.fish\n",
      .options = {{"shell", "SHELL", "bash, zsh or fish", &arguments->shell, true},
                  {"typed", "", "", &arguments->typed}},
      .run = [&commands, arguments] { return complete(commands, *arguments); },
  };
}

}  // namespace truestack
