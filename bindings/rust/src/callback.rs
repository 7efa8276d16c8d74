//! Closures as callbacks. cushim takes the box whether or not the call succeeds, and drops it once,
//! after the last call has returned.

use crate::error::Result;
use crate::owned::Ref;
use crate::stream::Stream;
use crate::sys::cuda::{self, CUlogLevel};
use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr, slice};

/// A panic must not reach the driver's frames. The panic hook has shown it by then.
fn stop_panic(work: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
        // Dropping the payload may panic in turn.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(mem::forget);
    }
}

pub(crate) unsafe extern "C" fn drop_box<T>(data: *mut c_void) {
    // SAFETY: The runtime gives back, once, the box that it got with this function.
    stop_panic(|| drop(unsafe { Box::from_raw(data.cast::<T>()) }));
}

unsafe extern "C" fn call<F: Fn()>(data: *mut c_void) {
    // SAFETY: The box lasts until the last call has returned.
    stop_panic(unsafe { &*data.cast::<F>() });
}

unsafe extern "C" fn log<F: Fn(CUlogLevel, &str)>(
    data: *mut c_void,
    level: CUlogLevel,
    text: *mut c_char,
    length: usize,
) {
    let bytes = match length {
        0 => &[],
        // SAFETY: The driver gives that many bytes for the length of the call.
        _ => unsafe { slice::from_raw_parts(text.cast::<u8>(), length) },
    };
    // SAFETY: As in `call`.
    let closure = unsafe { &*data.cast::<F>() };
    stop_panic(|| closure(level, &String::from_utf8_lossy(bytes)));
}

impl Stream {
    /// Queues a call of the closure on a thread of the driver's, and later work waits for it. Under
    /// capture it is called at each launch of the graph, and dropped with that.
    ///
    /// The driver refuses most calls from there, but the closure may drop or close anything. A
    /// panic ends only that call.
    pub fn call<F: Fn() + Send + Sync + 'static>(&self, closure: F) -> Result<()> {
        self.with_raw(|stream| {
            let data = Box::into_raw(Box::new(closure)).cast();
            let (client, owner) = (ptr::null_mut(), ptr::null_mut());
            // SAFETY: The stream is held, and both functions are for this box.
            unsafe {
                cuda::cuLaunchHostFunc_closure(
                    stream,
                    Some(call::<F>),
                    data,
                    client,
                    Some(drop_box::<F>),
                    owner,
                )
            }
            .check()
        })
    }
}

/// Receives the driver's log until it is dropped. That needs a driver for CUDA 12.9 or later.
#[derive(Debug)]
#[must_use = "the log ends when this is dropped"]
pub struct Logger(Ref);

impl Logger {
    /// The closure runs inside the call that failed, on any thread. A call that has begun may end
    /// after the `Logger` has; hence `'static`.
    pub fn new<F: Fn(CUlogLevel, &str) + Send + Sync + 'static>(closure: F) -> Result<Logger> {
        let data = Box::into_raw(Box::new(closure)).cast();
        let (handle, client) = (ptr::null_mut(), ptr::null_mut());
        Ref::new(|owner| {
            // SAFETY: Both functions are for this box.
            unsafe {
                cuda::cuLogsRegisterCallback_closure(
                    Some(log::<F>),
                    data,
                    handle,
                    client,
                    Some(drop_box::<F>),
                    owner,
                )
            }
            .check()
        })
        .map(Logger)
    }

    /// Unregisters it now. See [closing](crate#dropping-and-closing).
    pub fn close(&self) -> Result<()> {
        self.0.close()
    }
}
