// An extension in Rust, on the stable ABI so that it needs no crates.
use std::ptr::{addr_of_mut, null, null_mut};

type Object = *mut u8;

#[repr(C)]
struct Method(*const u8, Option<unsafe extern "C" fn(Object, Object) -> Object>, i32, *const u8);

#[repr(C)]
struct Module([usize; 5], *const u8, *const u8, isize, *mut Method, [usize; 4]);

extern "C" {
    fn PyModule_Create2(module: *mut Module, abi: i32) -> Object;
    fn PyObject_CallObject(function: Object, arguments: Object) -> Object;
    fn PyLong_FromLong(value: i64) -> Object;
}

static mut SINK: i64 = 0;

struct Counter<const STEP: i64>;

impl<const STEP: i64> Counter<STEP> {
    #[inline(never)]
    unsafe fn count(rounds: i64) {
        let mut left = rounds;
        while left > 0 {
            addr_of_mut!(SINK).write_volatile(left);
            left -= STEP;
        }
    }
}

unsafe extern "C" fn spin(_: Object, _: Object) -> Object {
    Counter::<2>::count(1_000_000);
    let result = PyLong_FromLong(0);
    addr_of_mut!(SINK).write_volatile(0);
    result
}

unsafe extern "C" fn call(_: Object, function: Object) -> Object {
    let result = PyObject_CallObject(function, null_mut());
    addr_of_mut!(SINK).write_volatile(1);
    result
}

#[no_mangle]
pub unsafe extern "C" fn PyInit_crab() -> Object {
    const NO_ARGUMENTS: i32 = 4;
    const ONE_ARGUMENT: i32 = 8;
    let methods = Box::leak(Box::new([
        Method("spin\0".as_ptr(), Some(spin), NO_ARGUMENTS, null()),
        Method("call\0".as_ptr(), Some(call), ONE_ARGUMENT, null()),
        Method(null(), None, 0, null()),
    ]));
    let module = Module([1, 0, 0, 0, 0], "crab\0".as_ptr(), null(), -1, methods.as_mut_ptr(), [0; 4]);
    PyModule_Create2(Box::leak(Box::new(module)), 3)
}
