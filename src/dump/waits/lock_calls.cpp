#include "dump/waits/lock_calls.h"

#include <algorithm>
#include <utility>

namespace truestack {
namespace {

constexpr uint32_t kSubscript = 26;  // NB_SUBSCR, from 3.14
constexpr size_t kMaxItems = 4096;

struct Value {
  Address object{};
  std::optional<uint64_t> number;  // an int that the instruction itself holds
};

std::optional<bool> is_release(std::string_view method) {
  if (method == "acquire" || method == "__enter__") return false;
  if (method == "release" || method == "__exit__") return true;
  return std::nullopt;
}

// Goes through the instructions in order, and evaluates only loads. Any other instruction makes
// the whole value stack unknown.
class Scanner {
 public:
  Scanner(Heap& heap, const OpcodeNames& opcodes, const Scope& scope)
      : heap_(heap), layout_(heap.layout()), opcodes_(opcodes), scope_(scope) {
    for (const Address name :
         heap.objects().sequence_items(heap.field(scope.code, layout_.code_names), kMaxItems))
      names_.push_back(heap.text(name));
  }

  LockCalls scan(int64_t position) {
    if (std::ranges::none_of(names_, [](const auto& name) { return is_release(name).has_value(); }))
      return {};
    // An argument's low bit became a flag: for globals in 3.11, for attributes when LOAD_METHOD
    // went.
    for (int32_t opcode = 0; opcode <= UINT8_MAX; ++opcode) {
      if (opcodes_[opcode] == "LOAD_METHOD") attribute_shift_ = 0;
    }
    const std::string bytecode = bytecode_of(heap_, scope_.code);
    uint32_t extension = 0;
    for (size_t unit = 0; unit < bytecode.size() / 2;) {
      const auto opcode = static_cast<uint8_t>(bytecode[2 * unit]);
      const uint32_t argument =
          std::exchange(extension, 0) | static_cast<uint8_t>(bytecode[2 * unit + 1]);
      const std::string_view name = opcodes_[layout_.base_opcode.at(opcode)].value_or("");
      unit += 1 + layout_.cache_units.at(opcode);
      if (name == "EXTENDED_ARG") {
        extension = argument << 8U;
      } else if (!load(name, argument)) {
        stack_.clear();
        follow(name, std::cmp_less_equal(unit, position));
      }
    }
    return calls_;
  }

 private:
  void follow(std::string_view instruction, bool is_past) {
    if (instruction.starts_with("CALL") && pending_)
      (is_past ? calls_.before : calls_.after).push_back(*std::exchange(pending_, std::nullopt));
    if (instruction.starts_with("STORE")) pending_.reset();
    if (!is_past) return;
    // Calls from which the code runs straight to its end are not on the way to anything later.
    if (instruction.find("JUMP") != std::string_view::npos || instruction == "FOR_ITER")
      before_last_jump_ = calls_.before.size();
    if (instruction == "RETURN_VALUE" || instruction == "RETURN_CONST" ||
        instruction == "RAISE_VARARGS" || instruction == "RERAISE")
      calls_.before.resize(before_last_jump_);
  }

  bool load(std::string_view instruction, uint32_t argument) {
    if (instruction == "STORE_FAST_LOAD_FAST") {
      stack_.clear();
      pending_.reset();
      push_variable(argument & 0xFU);
    } else if (instruction.starts_with("LOAD_FAST")) {
      const bool is_pair = instruction.find("_LOAD_FAST") != std::string_view::npos;
      if (is_pair) push_variable(argument >> 4U);
      push_variable(is_pair ? argument & 0xFU : argument);
    } else if (instruction == "LOAD_DEREF") {
      push_variable(scope_.first_cell + argument);
    } else if (instruction == "LOAD_GLOBAL" || instruction == "LOAD_NAME") {
      const bool has_flag = instruction == "LOAD_GLOBAL" && !layout_.heap_frames;
      stack_.push_back({heap_.objects().dict_value(scope_.globals,
                                                   name_at(has_flag ? argument / 2 : argument))});
    } else if (instruction == "LOAD_CONST") {
      stack_.push_back({item_of(heap_.field(scope_.code, layout_.code_constants), {{}, argument})});
    } else if (instruction == "LOAD_SMALL_INT") {
      stack_.push_back({{}, argument});
    } else if (instruction == "LOAD_ATTR" || instruction == "LOAD_METHOD") {
      load_attribute(name_at(argument >> attribute_shift_),
                     instruction == "LOAD_METHOD" || (argument & attribute_shift_) != 0);
    } else if (instruction == "BINARY_SUBSCR" ||
               (instruction == "BINARY_OP" && argument == kSubscript)) {
      const Value key = pop();
      stack_.push_back({item_of(pop().object, key)});
    } else {
      return instruction == "PUSH_NULL";
    }
    return true;
  }

  void load_attribute(std::string_view name, bool is_method_call) {
    const Address receiver = pop().object;
    const auto releases = is_release(name);
    // On top of other values it is an argument, as in `Thread(target=lock.release)`.
    if (releases && (is_method_call || stack_.empty())) pending_ = LockCall{receiver, *releases};
    stack_.push_back({releases ? Address::Null : heap_.attribute(receiver, name)});
  }

  Address item_of(Address container, Value key) {
    Objects& objects = heap_.objects();
    const auto number = key.number ? key.number : objects.unsigned_int(key.object);
    if (heap_.is_instance(container, "dict")) {
      const auto text = objects.string(key.object);
      if (text) return objects.dict_value(container, text->text);
      for (const DictItem& item : objects.dict_items(container, kMaxItems)) {
        if (item.key == key.object || (number && objects.unsigned_int(item.key) == number))
          return item.value;
      }
    }
    const std::vector<Address> items = objects.sequence_items(container, kMaxItems);
    return number && *number < items.size() ? items[*number] : Address::Null;
  }

  std::string_view name_at(size_t index) const {
    return index < names_.size() ? std::string_view(names_[index]) : "";
  }

  void push_variable(size_t slot) {
    stack_.push_back({slot < scope_.variables.size() ? scope_.variables[slot].value : Address{}});
  }

  Value pop() {
    if (stack_.empty()) return {};
    const Value top = stack_.back();
    stack_.pop_back();
    return top;
  }

  Heap& heap_;
  const Layout& layout_;
  const OpcodeNames& opcodes_;
  const Scope& scope_;
  std::vector<std::string> names_;
  unsigned attribute_shift_ = 1;
  std::vector<Value> stack_;
  std::optional<LockCall> pending_;  // its method is loaded, and its arguments are being made
  size_t before_last_jump_ = 0;
  LockCalls calls_;
};

}  // namespace

LockCalls find_lock_calls(Heap& heap, const OpcodeNames& opcodes, const Scope& scope,
                          int64_t unit) {
  return Scanner(heap, opcodes, scope).scan(unit);
}

}  // namespace truestack
