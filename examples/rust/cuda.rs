//! A small safe binding over cushim. It has no lock, no table and no lazy global, and its types
//! are `Send` and `Sync` because a ref is just an integer that any thread may use.

use std::ffi::{c_void, CStr};
use std::os::raw::{c_char, c_int, c_uint};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::{fmt, process, ptr, slice};

type DropFn = unsafe extern "C" fn(*mut c_void);
type LogFn = unsafe extern "C" fn(*mut c_void, c_uint, *const u8, usize);

#[repr(C)]
#[derive(Default)]
struct Scope {
    handle: u64,
    opaque: [u64; 3],
}

/// What is live in the whole process.
#[repr(C)]
#[derive(Default)]
pub struct Counts {
    pub objects: u64,
    pub allocations: u64,
    pub bytes: u64,
    pub closures: u64,
    pub lost_calls: u64,
    reserved: [u64; 3],
}

#[link(name = "cushim_cuda")]
extern "C" {
    fn cushim_cuInit(flags: c_uint) -> c_uint;
    fn cushim_cuGetErrorName(status: c_uint, name: *mut *const c_char) -> c_uint;
    fn cushim_cuDevicePrimaryCtxRetain_owned(
        context: *mut *mut c_void,
        device: c_int,
        owner: *mut u64,
    ) -> c_uint;
    fn cushim_cuMemAlloc_v2_owned(address: *mut u64, size: usize, owner: *mut u64) -> c_uint;
    fn cushim_cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) -> c_uint;
    fn cushim_cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) -> c_uint;
    fn cushim_cuLogsRegisterCallback_closure(
        function: LogFn,
        data: *mut c_void,
        handle: *mut *mut c_void,
        client: *mut c_void,
        drop: DropFn,
        owner: *mut u64,
    ) -> c_uint;
}

#[link(name = "cushim")]
extern "C" {
    fn cushim_last_error() -> *const c_char;
    fn cushim_release(owner: u64) -> i32;
    fn cushim_flush(timeout_ms: c_int) -> i32;
    fn cushim_enter(owner: u64, flags: c_uint, scope: *mut Scope) -> i32;
    fn cushim_leave(scope: *mut Scope);
    fn cushim_count(counts: *mut Counts);
}

#[derive(Debug)]
pub struct Error(String);
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    unsafe fn from_c(text: *const c_char) -> Error {
        Error(CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn check(status: c_uint) -> Result<()> {
    const STUB_LIBRARY: c_uint = 34;
    const NO_LIBRARY: c_uint = 303;
    const NO_FUNCTION: c_uint = 302;
    let mut name = ptr::null();
    match status {
        0 => Ok(()),
        STUB_LIBRARY | NO_LIBRARY | NO_FUNCTION => {
            Err(unsafe { Error::from_c(cushim_last_error()) })
        }
        _ => Err(match unsafe { cushim_cuGetErrorName(status, &mut name) } {
            0 => unsafe { Error::from_c(name) },
            _ => Error(format!("CUDA error {status}")),
        }),
    }
}

/// Owns an object or a closure.
struct Ref(u64);

impl Ref {
    /// Calls an `_owned` or `_closure` shim.
    fn new(create: impl FnOnce(&mut u64) -> c_uint) -> Result<Ref> {
        let mut owner = 0;
        check(create(&mut owner)).map(|()| Ref(owner))
    }

    /// Gives `work` the object's handle, with the object held and its context current.
    fn enter<T>(&self, work: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let mut scope = Scope::default();
        match unsafe { cushim_enter(self.0, 0, &mut scope) } {
            0 => work(scope.handle),
            _ => Err(unsafe { Error::from_c(cushim_last_error()) }),
        }
    }
}

impl Drop for Ref {
    fn drop(&mut self) {
        unsafe { cushim_release(self.0) };
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        unsafe { cushim_leave(self) }
    }
}

pub struct Device(Ref);

impl Device {
    pub fn open(ordinal: c_int) -> Result<Device> {
        check(unsafe { cushim_cuInit(0) })?;
        let mut context = ptr::null_mut();
        Ref::new(|owner| unsafe {
            cushim_cuDevicePrimaryCtxRetain_owned(&mut context, ordinal, owner)
        })
        .map(Device)
    }

    /// The buffer borrows nothing: cushim keeps its context until the buffer is dropped.
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let (mut address, size) = (0, bytes.len());
        self.0.enter(|_| {
            let memory =
                Ref::new(|owner| unsafe { cushim_cuMemAlloc_v2_owned(&mut address, size, owner) })?;
            check(unsafe { cushim_cuMemcpyHtoD_v2(address, bytes.as_ptr(), size) })?;
            Ok(Buffer { memory, size })
        })
    }
}

/// Device memory, freed when it is dropped.
pub struct Buffer {
    memory: Ref,
    size: usize,
}

impl Buffer {
    pub fn download(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size];
        self.memory.enter(|address| {
            check(unsafe { cushim_cuMemcpyDtoH_v2(bytes.as_mut_ptr(), address, self.size) })
        })?;
        Ok(bytes)
    }
}

/// Receives the driver's log until it is dropped.
#[must_use]
pub struct Logger {
    _closure: Ref,
}

impl Logger {
    /// The closure may run on several threads at once. It is dropped after its last call has
    /// returned, which may be later than the `Logger`; hence `'static`.
    pub fn new<F: Fn(&str) + Send + Sync + 'static>(closure: F) -> Result<Logger> {
        // cushim consumes the box even if the call fails, so there is no error path to write.
        let data = Box::into_raw(Box::new(closure)).cast();
        let (handle, client) = (ptr::null_mut(), ptr::null_mut());
        Ref::new(|owner| unsafe {
            cushim_cuLogsRegisterCallback_closure(log::<F>, data, handle, client, free::<F>, owner)
        })
        .map(|_closure| Logger { _closure })
    }
}

unsafe extern "C" fn log<F: Fn(&str)>(data: *mut c_void, _: c_uint, text: *const u8, size: usize) {
    let message = String::from_utf8_lossy(slice::from_raw_parts(text, size));
    without_unwinding(|| (*data.cast::<F>())(&message))
}

unsafe extern "C" fn free<F>(data: *mut c_void) {
    without_unwinding(|| drop(Box::from_raw(data.cast::<F>())))
}

/// A panic must not cross C frames. Since Rust 1.81, `extern "C"` does this by itself.
fn without_unwinding(work: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(work)).is_err() {
        process::abort()
    }
}

/// Waits first for the releases that were put off, such as that of a context after its last buffer.
pub fn counts() -> Counts {
    assert_eq!(unsafe { cushim_flush(-1) }, 0);
    let mut counts = Counts::default();
    unsafe { cushim_count(&mut counts) };
    counts
}
