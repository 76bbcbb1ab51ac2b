#include "base/error.h"

#include <algorithm>
#include <cctype>
#include <system_error>

namespace truestack {
namespace {

using Action = Remedy::Action;

std::string in_plain_words(const Remedy& remedy) {
  const auto& [action, name, value] = remedy;
  if (action == Action::Choose) return "choose " + value;
  if (action == Action::List) return "a report by " + name;
  if (action == Action::BeRoot) return "run truestack with sudo";
  const std::string named = value.empty() ? name : name + " " + value;
  if (action == Action::Give) return "give " + named;
  return action == Action::LeaveOut ? "leave out " + named : named;
}

}  // namespace

Remedy setting(std::string name, std::string value) {
  return {Action::Name, std::move(name), std::move(value)};
}
Remedy give(std::string name, std::string value) {
  return {Action::Give, std::move(name), std::move(value)};
}
Remedy leave_out(std::string name) { return {Action::LeaveOut, std::move(name), ""}; }
Remedy choose(std::string name, std::string what) {
  return {Action::Choose, std::move(name), std::move(what)};
}
Remedy listing_of(std::string kind) { return {Action::List, std::move(kind), ""}; }
Remedy as_root() { return {Action::BeRoot, "", ""}; }

void Notice::fill(std::string_view pattern, std::initializer_list<Notice> parts) {
  for (const Notice& part : parts) {
    const size_t place = std::min(pattern.find("{}"), pattern.size());
    texts_.back().append(pattern.substr(0, place)).append(part.texts_.front());
    texts_.insert(texts_.end(), part.texts_.begin() + 1, part.texts_.end());
    remedies_.insert(remedies_.end(), part.remedies_.begin(), part.remedies_.end());
    pattern.remove_prefix(std::min(place + 2, pattern.size()));
  }
  texts_.back() += pattern;
}

std::string Notice::worded(std::string (*word)(const Remedy&)) const {
  std::string text = texts_.front();
  for (size_t i = 0; i < remedies_.size(); ++i) {
    std::string words = word(remedies_[i]);
    if (text.ends_with(". ") && remedies_[i].action != Action::Name)
      words[0] = static_cast<char>(std::toupper(words[0]));
    text += words + texts_[i + 1];
  }
  return text;
}

Notice::operator std::string() const { return worded(in_plain_words); }

Error::Error(Notice notice) : runtime_error(std::string(notice)), notice_(std::move(notice)) {}

Notice notice_of(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr ? error->notice_ : failure.what();
}

std::string describe_errno(int code) { return std::generic_category().message(code); }

}  // namespace truestack
