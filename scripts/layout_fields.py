"""Where each member of src/cpython/layout/layout.h comes from in CPython's headers."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Field:
    name: str
    # From each minor version on: a C expression, or None where the field doesn't exist.
    value: dict[int, str | None]
    # From each minor version on: the member of _Py_DebugOffsets that overrides the value.
    published: dict[int, str | None] = field(default_factory=dict)
    # A published neighbour. If a patch release moves that, this field is taken to move with it.
    moves_with: str | None = None
    free_threaded_only: bool = False


def at(struct: str, member: str) -> str:
    return f"offsetof({struct}, {member})"


def in_body(offset: int) -> str:
    """For a struct that no header describes."""
    return f"sizeof(PyObject) + {offset}"


RUNTIME = "_PyRuntimeState"
INTERP = "PyInterpreterState"
THREAD = "PyThreadState"
WHOLE_THREAD = "_PyThreadStateImpl"
GIL = "struct _gil_runtime_state"
GC = "struct _gc_runtime_state"
HEAP_FRAME = "PyFrameObject"
FRAME = "_PyInterpreterFrame"
CODE = "PyCodeObject"
TYPE = "PyTypeObject"
DEBUGGER = "_PyRemoteDebuggerSupport"
KEYS = "PyDictKeysObject"
# A bit field has no offset, so its position is found from a value with only that field set.
STATE = "({{ PyASCIIObject s = {{0}}; s.state.{} = 1; unsigned v; memcpy(&v, &s.state, 4); v; }})"

# fmt: off
FIELDS = [
    Field("runtime_interpreters", {8: at(RUNTIME, "interpreters.head")},
          {13: "runtime_state.interpreters_head"}),
    Field("runtime_gil", {8: at(RUNTIME, "ceval.gil"), 12: None}),
    Field("runtime_gc", {8: at(RUNTIME, "gc"), 9: None}),

    Field("interpreter_next", {8: at(INTERP, "next")}, {13: "interpreter_state.next"}),
    Field("interpreter_id", {8: at(INTERP, "id")}, {13: "interpreter_state.id"}),
    Field("interpreter_threads", {8: at(INTERP, "tstate_head"), 11: at(INTERP, "threads.head")},
          {13: "interpreter_state.threads_head"}),
    Field("interpreter_modules", {8: at(INTERP, "modules"), 12: at(INTERP, "imports.modules")},
          {13: "interpreter_state.imports_modules"}),
    Field("interpreter_gil", {12: at(INTERP, "ceval.gil")}, {13: "interpreter_state.ceval_gil"}),
    Field("interpreter_gc", {9: at(INTERP, "gc")}, {13: "interpreter_state.gc"}),
    Field("interpreter_stopper", {13: at(INTERP, "stoptheworld.requester")},
          moves_with="interpreter_modules", free_threaded_only=True),

    Field("interpreter_executors", {13: at(INTERP, "executor_list_head"), 14: None},
          moves_with="interpreter_modules"),
    Field("thread_executor", {14: at(THREAD, "current_executor")}, moves_with="thread_chunk"),

    Field("runtime_initialized", {14: at(RUNTIME, "initialized")}),
    Field("interpreter_remote_debug", {14: at(INTERP, "config.remote_debug")},
          {14: "debugger_support.remote_debugging_enabled"}),
    Field("thread_eval_breaker", {14: at(THREAD, "eval_breaker")},
          {14: "debugger_support.eval_breaker"}),
    Field("thread_debugger", {14: at(THREAD, "remote_debugger_support")},
          {14: "debugger_support.remote_debugger_support"}),
    Field("debugger_pending", {14: at(DEBUGGER, "debugger_pending_call")},
          {14: "debugger_support.debugger_pending_call"}),
    Field("debugger_path", {14: at(DEBUGGER, "debugger_script_path")},
          {14: "debugger_support.debugger_script_path"}),
    Field("debugger_path_size", {14: f"sizeof((({DEBUGGER}*)0)->debugger_script_path)"},
          {14: "debugger_support.debugger_script_path_size"}),

    Field("gil_size", {8: f"sizeof({GIL})"}),
    Field("gil_locked", {8: at(GIL, "locked")}),
    Field("gil_holder", {8: at(GIL, "last_holder")}),
    Field("gc_collecting", {8: at(GC, "collecting")}, {13: "gc.collecting"}),
    Field("gc_frame", {15: at(GC, "frame")}, {15: "gc.frame"}),

    Field("thread_next", {8: at(THREAD, "next")}, {13: "thread_state.next"}),
    Field("thread_interpreter", {8: at(THREAD, "interp")}, {13: "thread_state.interp"}),
    Field("thread_frame", {8: at(THREAD, "frame"), 11: None, 13: at(THREAD, "current_frame")},
          {13: "thread_state.current_frame"}),
    Field("thread_cframe", {11: at(THREAD, "cframe"), 13: None}),
    Field("thread_c_stack", {10: at(THREAD, "cframe"), 13: None}),
    Field("thread_pthread", {8: at(THREAD, "thread_id")}, {13: "thread_state.thread_id"}),
    Field("thread_tid", {11: at(THREAD, "native_thread_id")},
          {13: "thread_state.native_thread_id"}),
    Field("thread_chunk", {11: at(THREAD, "datastack_chunk")},
          {13: "thread_state.datastack_chunk"}),
    Field("thread_chunk_top", {11: at(THREAD, "datastack_top")}, moves_with="thread_chunk"),
    Field("thread_serial", {8: at(THREAD, "id")}, moves_with="thread_chunk"),
    Field("thread_raised", {8: at(THREAD, "curexc_type"), 12: at(THREAD, "current_exception")},
          {15: "thread_state.current_exception"}, moves_with="thread_pthread"),
    Field("thread_handled", {8: at(THREAD, "exc_info")}, moves_with="thread_pthread"),
    Field("thread_outermost_handled", {8: at(THREAD, "exc_state")},
          {15: "thread_state.exc_state"}, moves_with="thread_chunk"),
    Field("thread_attachment", {13: at(THREAD, "state")}, free_threaded_only=True),
    Field("thread_wants_gil", {15: at(THREAD, "gil_requested")},
          {15: "thread_state.gil_requested"}),
    Field("thread_context_version", {8: at(THREAD, "context_ver")}, moves_with="thread_chunk"),
    Field("cframe_frame", {11: at("_PyCFrame", "current_frame"), 13: None}),
    Field("handled_size", {8: "sizeof(_PyErr_StackItem)"}),
    Field("handled_value", {8: at("_PyErr_StackItem", "exc_value")},
          {15: "err_stackitem.exc_value"}),
    Field("handled_previous", {8: at("_PyErr_StackItem", "previous_item")}),

    Field("handled_to_frame",
          {11: f"{at('PyGenObject', 'gi_iframe')} - {at('PyGenObject', 'gi_exc_state')}"}),

    Field("chunk_previous", {11: at("_PyStackChunk", "previous")}),
    Field("chunk_size", {11: at("_PyStackChunk", "size")}),
    Field("chunk_used_slots", {11: at("_PyStackChunk", "top")}),
    Field("chunk_data", {11: at("_PyStackChunk", "data")}),

    Field("frame_previous", {8: at(HEAP_FRAME, "f_back"), 11: at(FRAME, "previous")},
          {13: "interpreter_frame.previous"}),
    Field("frame_code",
          {8: at(HEAP_FRAME, "f_code"), 11: at(FRAME, "f_code"), 13: at(FRAME, "f_executable")},
          {13: "interpreter_frame.executable"}),
    Field("frame_position",
          {8: at(HEAP_FRAME, "f_lasti"), 11: at(FRAME, "prev_instr"), 13: at(FRAME, "instr_ptr")},
          {13: "interpreter_frame.instr_ptr"}),
    Field("frame_executing",
          {8: at(HEAP_FRAME, "f_executing"), 10: at(HEAP_FRAME, "f_state"), 11: None}),
    Field("frame_function", {11: at(FRAME, "f_func"), 12: at(FRAME, "f_funcobj")}),
    Field("frame_owner", {11: at(FRAME, "owner")}, {13: "interpreter_frame.owner"}),
    Field("frame_is_entry", {11: at(FRAME, "is_entry"), 12: None}),
    Field("frame_stack_depth", {11: at(FRAME, "stacktop"), 14: None}),
    Field("frame_stack_pointer", {14: at(FRAME, "stackpointer")},
          {14: "interpreter_frame.stackpointer"}),
    Field("frame_bytecode_copy", {14: at(FRAME, "tlbc_index")},
          {14: "interpreter_frame.tlbc_index"}, free_threaded_only=True),
    Field("frame_locals", {8: at(HEAP_FRAME, "f_localsplus"), 11: at(FRAME, "localsplus")},
          {13: "interpreter_frame.localsplus"}),
    Field("frame_globals", {8: at(HEAP_FRAME, "f_globals"), 11: at(FRAME, "f_globals")}),
    Field("frame_block_count", {8: at(HEAP_FRAME, "f_iblock"), 11: None}),
    Field("frame_block_depth", {8: at(HEAP_FRAME, "f_blockstack[0].b_level"), 11: None}),
    Field("block_size", {8: "sizeof(PyTryBlock)", 11: None}),
    Field("frame_of_object", {11: at(HEAP_FRAME, "f_frame")}),
    Field("generator_frame", {8: at("PyGenObject", "gi_frame"), 11: at("PyGenObject", "gi_iframe")},
          {14: "gen_object.gi_iframe"}),
    Field("executing_value", {8: "1", 10: "FRAME_EXECUTING", 11: None}),
    Field("owned_by_thread", {11: "FRAME_OWNED_BY_THREAD"}),
    Field("owned_by_generator", {11: "FRAME_OWNED_BY_GENERATOR"}),
    Field("first_shim_owner", {12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"}),

    Field("code_file", {8: at(CODE, "co_filename")}, {13: "code_object.filename"}),
    Field("code_name", {8: at(CODE, "co_name"), 11: at(CODE, "co_qualname")},
          {13: "code_object.qualname"}),
    Field("code_first_line", {8: at(CODE, "co_firstlineno")}, {13: "code_object.firstlineno"}),
    Field("code_lines", {8: at(CODE, "co_lnotab"), 10: at(CODE, "co_linetable")},
          {13: "code_object.linetable"}),
    Field("code_bytes", {8: at(CODE, "co_code"), 11: None}),
    Field("code_basic_size", {8: f"sizeof({CODE})", 11: at(CODE, "co_code_adaptive")},
          {13: "code_object.co_code_adaptive"}),
    Field("code_instructions", {11: at(CODE, "co_code_adaptive")},
          {13: "code_object.co_code_adaptive"}),
    Field("code_bytecode_copies", {14: at(CODE, "co_tlbc")}, {14: "code_object.co_tlbc"},
          free_threaded_only=True),
    Field("code_version", {12: at(CODE, "co_version")}, moves_with="code_file"),
    Field("code_local_slots", {11: at(CODE, "co_nlocalsplus"), 12: None}),
    Field("code_stack_slots", {11: at(CODE, "co_stacksize"), 12: None}),
    Field("code_frame_slots", {12: at(CODE, "co_framesize")}, moves_with="code_file"),
    Field("code_first_traceable", {11: at(CODE, "_co_firsttraceable")}, moves_with="code_lines"),
    Field("code_names", {8: at(CODE, "co_names")}),
    Field("code_constants", {8: at(CODE, "co_consts")}),
    Field("code_variables", {8: at(CODE, "co_varnames"), 11: at(CODE, "co_localsplusnames")},
          {13: "code_object.localsplusnames"}),
    Field("code_variable_kinds", {11: at(CODE, "co_localspluskinds")},
          {13: "code_object.localspluskinds"}),
    Field("code_cell_variables", {8: at(CODE, "co_cellvars"), 11: None}),
    Field("code_free_variables", {8: at(CODE, "co_freevars"), 11: None}),
    Field("code_handlers", {11: at(CODE, "co_exceptiontable")}),
    Field("bytecode_copies_entries", {14: at("_PyCodeArray", "entries")}, free_threaded_only=True),

    Field("object_type", {8: at("PyObject", "ob_type")}, {13: "pyobject.ob_type"}),
    Field("object_size", {8: at("PyVarObject", "ob_size")}, {13: "bytes_object.ob_size"}),
    Field("bytes_data", {8: at("PyBytesObject", "ob_sval")}, {13: "bytes_object.ob_sval"}),
    Field("int_digits",
          {8: at("PyLongObject", "ob_digit"), 12: at("PyLongObject", "long_value.ob_digit")},
          {13: "long_object.ob_digit"}),
    Field("int_tag", {8: at("PyVarObject", "ob_size"), 12: at("PyLongObject", "long_value.lv_tag")},
          {13: "long_object.lv_tag"}),
    Field("int_tag_shift", {8: "0", 12: "_PyLong_NON_SIZE_BITS"}),
    Field("string_length", {8: at("PyASCIIObject", "length")}, {13: "unicode_object.length"}),
    Field("string_state", {8: at("PyASCIIObject", "state")}, {13: "unicode_object.state"}),
    Field("string_ascii_data", {8: "sizeof(PyASCIIObject)"},
          {13: "unicode_object.asciiobject_size"}),
    Field("string_wide_data", {8: "sizeof(PyCompactUnicodeObject)"},
          {15: "unicode_object.compactunicodeobject_size"}),
    Field("string_kind_bit", {8: STATE.format("kind")}),
    Field("string_compact_bit", {8: STATE.format("compact")}),
    Field("string_ascii_bit", {8: STATE.format("ascii")}),
    Field("object_body", {8: "sizeof(PyObject)"}, {13: "pyobject.size"}),
    Field("float_value", {8: at("PyFloatObject", "ob_fval")}, {13: "float_object.ob_fval"}),
    Field("bytearray_data", {8: at("PyByteArrayObject", "ob_start")}),
    Field("tuple_items", {8: at("PyTupleObject", "ob_item")}, {13: "tuple_object.ob_item"}),
    Field("list_items", {8: at("PyListObject", "ob_item")}, {13: "list_object.ob_item"}),
    Field("set_used", {8: at("PySetObject", "used")}, {14: "set_object.used"}),
    Field("set_mask", {8: at("PySetObject", "mask")}, {14: "set_object.mask"}),
    Field("set_table", {8: at("PySetObject", "table")}, {14: "set_object.table"}),
    Field("cell_value", {8: at("PyCellObject", "ob_ref")}),

    Field("function_code", {8: at("PyFunctionObject", "func_code")}),
    Field("function_globals", {8: at("PyFunctionObject", "func_globals")}),
    Field("function_name", {8: at("PyFunctionObject", "func_qualname")}),
    Field("method_function", {8: at("PyMethodObject", "im_func")}),
    Field("method_self", {8: at("PyMethodObject", "im_self")}),
    Field("builtin_definition", {8: at("PyCFunctionObject", "m_ml")}),
    Field("builtin_self", {8: at("PyCFunctionObject", "m_self")}),
    Field("descriptor_name", {8: at("PyDescrObject", "d_name")}),

    Field("type_base", {8: at(TYPE, "tp_base")}),
    Field("type_members", {8: at(TYPE, "tp_members")}),
    Field("type_name", {8: at(TYPE, "tp_name")}, {13: "type_object.tp_name"}),
    Field("type_flags", {8: at(TYPE, "tp_flags")}, {13: "type_object.tp_flags"}),
    Field("type_basic_size", {8: at(TYPE, "tp_basicsize")}, {15: "type_object.tp_basicsize"}),
    Field("type_dict_offset", {8: at(TYPE, "tp_dictoffset")}, {15: "type_object.tp_dictoffset"}),
    Field("type_shared_keys", {11: at("PyHeapTypeObject", "ht_cached_keys")},
          {15: "heap_type_object.ht_cached_keys"}),
    Field("managed_dict_flag", {11: "Py_TPFLAGS_MANAGED_DICT"}),
    Field("inline_values_flag", {13: "Py_TPFLAGS_INLINE_VALUES"}),
    Field("managed_dict_before", {11: "3 * sizeof(void *)", 13: "-MANAGED_DICT_OFFSET"}),
    Field("dict_used", {8: at("PyDictObject", "ma_used")}),
    Field("dict_keys", {8: at("PyDictObject", "ma_keys")}, {13: "dict_object.ma_keys"}),
    Field("dict_values", {8: at("PyDictObject", "ma_values")}, {13: "dict_object.ma_values"}),
    # Before 3.11 these are in Objects/dict-common.h, which is not installed.
    Field("keys_size", {8: "8", 11: None}),
    Field("keys_count", {8: "32", 11: at(KEYS, "dk_nentries")}),
    Field("keys_indices", {8: "40", 11: at(KEYS, "dk_indices")}),
    Field("keys_log2_index_bytes", {11: at(KEYS, "dk_log2_index_bytes")}),
    Field("keys_kind", {11: at(KEYS, "dk_kind")}),
    Field("values_items", {8: "0", 11: at("PyDictValues", "values")}),
    Field("values_valid", {13: at("PyDictValues", "valid")}),

    Field("thread_dict", {11: at(THREAD, "dict"), 13: None}),
    # In 3.13 it directly follows the public part of the state, which has grown in patch releases.
    Field("thread_loop", {13: at(WHOLE_THREAD, "asyncio_running_loop")},
          {13: "thread_state.size", 14: None}),
    Field("thread_tasks", {14: at(WHOLE_THREAD, "asyncio_tasks_head")}),
    Field("interpreter_tasks", {14: at(INTERP, "asyncio_tasks_head")}),
    Field("generator_state", {11: at("PyGenObject", "gi_frame_state")},
          {14: "gen_object.gi_frame_state"}),
    Field("generator_created", {11: "FRAME_CREATED"}),
    Field("generator_yielded", {11: "FRAME_SUSPENDED"}),
    Field("generator_executing", {11: "FRAME_EXECUTING"}),
    Field("awaited_slot", {11: "1", 15: "2"}),
    Field("function_closure", {11: at("PyFunctionObject", "func_closure")}),
    Field("weak_referent", {11: at("PyWeakReference", "wr_object")}),
    # Modules/_asynciomodule.c
    Field("future_loop", {11: in_body(0)}),
    Field("future_first_callback", {11: in_body(8)}),
    Field("future_other_callbacks", {11: in_body(24)}),
    Field("future_awaited_by", {14: in_body(80)}),
    Field("task_awaited", {11: in_body(112), 13: in_body(96), 14: in_body(104)}),
    Field("task_coroutine", {11: in_body(120), 13: in_body(104), 14: in_body(112)}),
    Field("task_name", {11: in_body(128), 13: in_body(112), 14: in_body(120)}),
    Field("task_node", {14: in_body(136)}),
]
# fmt: on
