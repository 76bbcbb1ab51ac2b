#include "agent/count/python.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <exception>

#include "base/error.h"
#include "base/text.h"

namespace truestack::counter {
namespace {

constexpr int kOldestMinor = 10;

constexpr int kMethodsSlot = 64;  // Py_tp_methods

class OwnMemory final : public Memory {
 public:
  explicit OwnMemory(const void* start) : start_(static_cast<const char*>(start)) {}

  // Addresses are offsets from the start.
  void read_all(std::span<Transfer> transfers) override {
    for (Transfer& transfer : transfers) {
      std::memcpy(transfer.to, start_ + value_of(transfer.from.start), transfer.from.size);
      transfer.done = true;
    }
  }

 private:
  const char* start_;
};

const Object* sys_attribute(const char* name) {
  const Object* value = require<Object*(const char*)>("PySys_GetObject")(name);
  if (value == nullptr) throw Error(fmt::format("sys.{} is missing.", name));
  return value;
}

PythonVersion find_version() {
  const auto hex = require<long(const Object*)>("PyLong_AsLong")(sys_attribute("hexversion"));
  const PythonVersion version{static_cast<uint32_t>(hex),
                              text_of(sys_attribute("abiflags")).find('t') != std::string::npos};
  if (version.major() == 3 && version.minor() < kOldestMinor) {
    throw Error(
        fmt::format("counting needs Python 3.{} or later, not {}. 'truestack record' "
                    "samples older ones.",
                    kOldestMinor, version.text()));
  }
  // Until 3.13 that changed the layout of every object.
  if (version.minor() < 13 && find_symbol("_Py_ForgetReference") != nullptr)
    throw Error("a Python built with --with-trace-refs can't be counted. Use another build.");
  return version;
}

Layout find_layout(PythonVersion version) {
  OwnMemory runtime(require_symbol("_PyRuntime"));
  return *make_layout(version, runtime, Address::Null);
}

}  // namespace

void* find_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

void* require_symbol(const char* name) {
  void* symbol = find_symbol(name);
  if (symbol == nullptr)
    throw Error(fmt::format("this Python doesn't export {}. Use a build of CPython.", name));
  return symbol;
}

void Release::operator()(Object* object) const {
  static auto* const release = reinterpret_cast<void (*)(Object*)>(find_symbol("Py_DecRef"));
  release(object);
}

Reference checked(Object* result, std::string_view what) {
  if (result != nullptr) return Reference(result);
  require<void()>("PyErr_Clear")();
  throw Error(fmt::format("Python refused the counter's use of {}.", what));
}

Reference attribute(const Object* object, const char* name) {
  static auto* const get = require<Object*(const Object*, const char*)>("PyObject_GetAttrString");
  return checked(get(object, name), name);
}

long integer_attribute(const Object* object, const char* name) {
  static auto* const as_long = require<long(Object*)>("PyLong_AsLong");
  return as_long(attribute(object, name).get());
}

std::string text_of(const Object* string) {
  static auto* const length_of = require<ssize_t(const Object*)>("PyUnicode_GetLength");
  static auto* const read = require<char32_t(const Object*, ssize_t)>("PyUnicode_ReadChar");
  std::string text;
  for (ssize_t i = 0, length = length_of(string); i < length; ++i)
    append_utf8(text, read(string, i));
  return text;
}

Python::Python()
    : version(find_version()),
      layout(find_layout(version)),
      current_thread(require<ThreadState*()>("PyThreadState_Get")),
      position_of_(reinterpret_cast<int (*)(const RawFrame*)>(
          find_symbol("PyUnstable_InterpreterFrame_GetLasti"))),
      function_type_(require<Object>("PyCFunction_Type")),
      method_type_(require<Object>("PyCMethod_Type")),
      descriptor_type_(require<Object>("PyMethodDescr_Type")) {
  if (layout.code_version != kAbsent) return;
  stamp_slot_ = require<ssize_t(void (*)(void*))>("_PyEval_RequestCodeExtraIndex")(nullptr);
  if (stamp_slot_ < 0) throw Error("other tools have taken all the extra slots of code objects.");
}

uint32_t Python::stamp(const Object* code) const {
  static auto* const get = require<int(const Object*, ssize_t, uintptr_t*)>("_PyCode_GetExtra");
  static auto* const set = require<int(const Object*, ssize_t, uintptr_t)>("_PyCode_SetExtra");
  static uint32_t last = 0;
  uintptr_t serial = 0;
  get(code, stamp_slot_, &serial);
  if (serial == 0) {
    serial = ++last;
    set(code, stamp_slot_, serial);
  }
  return static_cast<uint32_t>(serial);
}

std::string Python::builtin_name(const Object* callable) const {
  static auto* const slot_of = require<MethodDefinition*(const Object*, int)>("PyType_GetSlot");
  static auto* const is_subtype = require<int(const Object*, const Object*)>("PyType_IsSubtype");
  static const auto* const type_type = require<Object>("PyType_Type");
  static const auto* const string_type = require<Object>("PyUnicode_Type");
  const MethodDefinition* definition = definition_of(callable);
  const auto name_in = [&](const Object* type) {
    return fmt::format("{}.{}", field<const char*>(type, layout.type_name), definition->name);
  };
  if (type_of(callable) == descriptor_type_)
    return name_in(field<const Object*>(callable, layout.descriptor_name - kPointer));

  const auto* module = field<const Object*>(callable, layout.builtin_self + kPointer);
  if (module != nullptr && type_of(module) == string_type) {
    const std::string prefix = text_of(module);
    return prefix == "builtins" ? definition->name : prefix + "." + definition->name;
  }
  const auto* self = field<const Object*>(callable, layout.builtin_self);
  if (self == nullptr) return definition->name;

  // A bound method is named for the type that defines it, whichever subclass came first.
  const bool is_class = is_subtype(type_of(self), type_type) != 0;
  for (const Object* type : {is_class ? self : nullptr, type_of(self)}) {
    for (; type != nullptr; type = field<const Object*>(type, layout.type_base)) {
      for (const MethodDefinition* method = slot_of(type, kMethodsSlot);
           method != nullptr && method->name != nullptr; ++method) {
        if (method == definition) return name_in(type);
      }
    }
  }
  // All types share one definition of __new__.
  return std::string_view(definition->name) == "__new__" ? "object.__new__"
                                                         : name_in(is_class ? self : type_of(self));
}

std::string Python::name_in_class(const Object* code, const std::string& method) const {
  static auto* const item_of =
      require<const Object*(const Object*, const char*)>("PyDict_GetItemString");
  static const auto* const function_type = require<Object>("PyFunction_Type");
  static const auto* const static_method_type = require<Object>("PyStaticMethod_Type");
  const RawFrame* frame = visible(current_frame(current_thread()));
  while (frame != nullptr && code_of(frame) != code) frame = visible(previous(frame));
  if (frame == nullptr) return "";
  if (!layout.heap_frames) {
    const char* tagged = field<const char*>(frame, layout.frame_function);
    const char* function = tagged - (reinterpret_cast<uintptr_t>(tagged) & layout.reference_tags);
    return function == nullptr ? "" : text_of(field<Object*>(function, layout.function_name));
  }
  // Before 3.11 a frame doesn't know its function, so that is looked for in the class of `self`.
  const Object* type = integer_attribute(code, "co_argcount") == 0
                           ? nullptr
                           : field<const Object*>(frame, layout.frame_locals);
  if (type != nullptr &&
      (field<uint64_t>(type_of(type), layout.type_flags) & TS_TYPE_SUBCLASS) == 0)
    type = type_of(type);
  for (; type != nullptr; type = field<const Object*>(type, layout.type_base)) {
    const auto dict_offset = field<int32_t>(type_of(type), layout.type_dict_offset);
    const Object* value = item_of(field<const Object*>(type, dict_offset), method.c_str());
    if (value != nullptr && type_of(value) == static_method_type)
      value = field<const Object*>(value, layout.object_body);
    if (value != nullptr && type_of(value) == function_type &&
        field<const Object*>(value, layout.function_code) == code)
      return fmt::format("{}.{}", field<const char*>(type, layout.type_name), method);
  }
  return "";
}

std::string_view Python::bytes_of(const Object* bytes) const {
  return {reinterpret_cast<const char*>(bytes) + layout.bytes_data,
          field<size_t>(bytes, layout.object_size)};
}

bool Python::has_flags(const RawFrame* frame, long flags) const {
  if (!layout.heap_frames && owner_of(frame) != layout.owned_by_generator) return false;
  return (integer_attribute(code_of(frame), "co_flags") & flags) != 0;
}

std::vector<ThreadState*> Python::threads() const {
  const auto* interpreter = field<Interpreter*>(current_thread(), layout.thread_interpreter);
  std::vector<ThreadState*> all;
  for (auto* thread = field<ThreadState*>(interpreter, layout.interpreter_threads);
       thread != nullptr; thread = field<ThreadState*>(thread, layout.thread_next))
    all.push_back(thread);
  return all;
}

void Python::exclusively(const std::function<void()>& action) const {
  struct Visit {
    const std::function<void()>& action;
    bool is_done = false;
    std::exception_ptr failure;
  } visit{action};
  // This is the only public function that runs a caller's code while the world is stopped.
  if (version.free_threaded) {
    require<void(int (*)(Object*, Visit*), Visit*)>("PyUnstable_GC_VisitObjects")(
        [](Object*, Visit* state) {
          try {
            if (!std::exchange(state->is_done, true)) state->action();
          } catch (const std::exception&) {
            state->failure = std::current_exception();
          }
          return 0;
        },
        &visit);
  }
  if (visit.failure) std::rethrow_exception(visit.failure);
  if (!visit.is_done) action();
}

}  // namespace truestack::counter
