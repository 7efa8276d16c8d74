//! The simulator's controls, and a kernel that runs both there and on a GPU.
#![allow(dead_code, clippy::undocumented_unsafe_blocks)]

use cushim::{Buffer, Context, Kernel, Result, Shape, Stream};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, Once};
use std::time::Duration;
use std::{mem, ptr, slice};

/// Far longer than anything here takes. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The kernel of the README's example.
const TWICE: &str = "
    .version 7.0
    .target sm_50
    .address_size 64
    .visible .entry twice(.param .u64 x) {
        .reg .u32 %i, %value;
        .reg .u64 %address;
        mov.u32 %i, %tid.x;
        ld.param.u64 %address, [x];
        mad.wide.u32 %address, %i, 4, %address;
        ld.u32 %value, [%address];
        shl.b32 %value, %value, 1;
        st.u32 [%address], %value;
        ret;
    }";

#[repr(C)]
struct Launch {
    name: [c_char; 128],
    grid: [u32; 3],
    block: [u32; 3],
}

#[repr(C)]
#[derive(Debug, Default)]
pub struct Census {
    pub created: u64,
    pub live: u64,
    pub freed: u64,
    pub reclaimed: u64,
    pub invalid_frees: u64,
}

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// A function of cushim_sim.h, or None on a real driver.
fn control<F>(name: &CStr) -> Option<F> {
    const LAZY_IF_LOADED: c_int = 1 | 4;
    cushim::device_count().unwrap();
    let driver = unsafe { dlopen(c"libcuda.so.1".as_ptr(), LAZY_IF_LOADED) };
    assert!(!driver.is_null());
    let function = unsafe { dlsym(driver, name.as_ptr()) };
    (!function.is_null()).then(|| unsafe { mem::transmute_copy(&function) })
}

/// Kinds of cushim_sim.h.
pub const ANY_KIND: c_int = -1;
pub const USER_OBJECT: c_int = 24;

/// The simulator's own count, once all work and destructors have run.
pub fn census(kind: c_int) -> Option<Census> {
    let wait_idle: extern "C" fn(c_int) -> c_int = control(c"cushim_sim_wait_idle")?;
    let count: extern "C" fn(c_int, &mut Census) -> c_int = control(c"cushim_sim_count")?;
    let mut census = Census::default();
    assert_eq!(wait_idle(PATIENCE.as_millis() as c_int), 1);
    assert_eq!(count(kind, &mut census), 0);
    Some(census)
}

pub fn set_device_memory(bytes: u64) -> Option<()> {
    let set: extern "C" fn(u64) -> c_int = control(c"cushim_sim_set_device_memory")?;
    assert_eq!(set(bytes), 0);
    Some(())
}

extern "C" fn twice_on_host(launch: &Launch, _: *mut c_void) -> c_int {
    const ILLEGAL_ADDRESS: c_int = 700;
    let count = launch.block[0] as usize;
    let (parameters, bytes) = *HOST_FUNCTIONS.get().unwrap();
    let items = bytes(
        unsafe { parameters(&mut 0).read_unaligned() },
        4 * count as u64,
    );
    if items.is_null() {
        return ILLEGAL_ADDRESS;
    }
    for item in unsafe { slice::from_raw_parts_mut(items, count) } {
        *item = item.wrapping_mul(2);
    }
    0
}

type HostFunctions = (
    extern "C" fn(&mut u64) -> *const u64,
    extern "C" fn(u64, u64) -> *mut i32,
);
static HOST_FUNCTIONS: std::sync::OnceLock<HostFunctions> = std::sync::OnceLock::new();

/// The simulator runs no PTX, so there a Rust function does the kernel's work.
pub fn stand_in_for_twice() {
    type StandIn = extern "C" fn(&Launch, *mut c_void) -> c_int;
    type Set = extern "C" fn(*const c_char, StandIn, *mut c_void) -> c_int;
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if let Some(set) = control::<Set>(c"cushim_sim_set_kernel") {
            let both = control(c"cushim_sim_parameters").zip(control(c"cushim_sim_bytes"));
            HOST_FUNCTIONS.set(both.unwrap()).unwrap();
            assert_eq!(set(c"twice".as_ptr(), twice_on_host, ptr::null_mut()), 0);
        }
    });
}

pub fn load_twice(context: &Context) -> Result<Kernel> {
    stand_in_for_twice();
    context.load_ptx(TWICE)?.kernel("twice")
}

pub fn twice(stream: &Stream, kernel: &Kernel, buffer: &Buffer<i32>) -> Result<()> {
    unsafe { stream.launch(kernel, Shape::new(1, buffer.len() as u32), &[buffer]) }
}

/// The stream does no further work until the result is dropped.
pub fn stall(stream: &Stream) -> Result<Sender<()>> {
    let (sender, receiver) = channel();
    let receiver = Mutex::new(receiver);
    stream.call(move || {
        let _ = receiver.lock().unwrap().recv_timeout(PATIENCE);
    })?;
    Ok(sender)
}
