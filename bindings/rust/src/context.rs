use crate::error::Result;
use crate::owned::Ref;
use crate::sys::cuda::{self, CUcontext, CUdevice, CUdevice_attribute};
use std::ffi::CStr;
use std::ptr;

fn initialize() -> Result<()> {
    // SAFETY: It may be called any number of times, from any thread.
    unsafe { cuda::cuInit(0) }.check()
}

/// Loads and starts the driver, and asks how many devices it has.
pub fn device_count() -> Result<u32> {
    initialize()?;
    let mut count = 0;
    // SAFETY: It only stores a number.
    unsafe { cuda::cuDeviceGetCount(&mut count) }.check()?;
    Ok(count as u32)
}

/// A device's primary context. Its objects do not borrow it: it lasts until the last of them goes.
#[derive(Debug)]
pub struct Context {
    pub(crate) owner: Ref,
    pub(crate) device: CUdevice,
}

impl Context {
    /// Loads and starts the driver, and retains the context that all of a process shares.
    pub fn primary(ordinal: u32) -> Result<Context> {
        initialize()?;
        let (mut device, mut handle) = (0, ptr::null_mut());
        // SAFETY: It only stores a number.
        unsafe { cuda::cuDeviceGet(&mut device, ordinal as i32) }.check()?;
        let owner = Ref::new(|owner| {
            // SAFETY: It only stores a handle and a ref.
            unsafe { cuda::cuDevicePrimaryCtxRetain_owned(&mut handle, device, owner) }.check()
        })?;
        Ok(Context { owner, device })
    }

    /// The device's name.
    pub fn name(&self) -> Result<String> {
        let mut bytes = [0u8; 256];
        let room = bytes.len() as i32 - 1;
        // SAFETY: It writes at most `room` bytes.
        unsafe { cuda::cuDeviceGetName(bytes.as_mut_ptr().cast(), room, self.device) }.check()?;
        let name = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
        Ok(name.to_string_lossy().into_owned())
    }

    /// One of the device's attributes.
    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: It only stores a number, and refuses an attribute that it does not know.
        unsafe { cuda::cuDeviceGetAttribute(&mut value, attribute, self.device) }.check()?;
        Ok(value)
    }

    /// Waits for the work of all streams. It fails, and ruins the capture, while one is captured.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: It takes nothing.
        self.with_raw(|_| unsafe { cuda::cuCtxSynchronize() }.check())
    }

    /// Runs `work` with this context current, for calls to [`sys`](crate::sys) or other libraries.
    /// The thread's own context is back afterwards, also after a panic.
    pub fn with_raw<T>(&self, work: impl FnOnce(CUcontext) -> Result<T>) -> Result<T> {
        self.owner.enter(|handle| work(handle as CUcontext))
    }

    /// Destroys all of the context's objects, as is needed after a kernel fault. Using one is then
    /// an error of the kind [`Gone`](crate::ErrorKind::Gone), and dropping it does nothing. Call
    /// [`Context::primary`] again to go on.
    ///
    /// # Safety
    /// No other thread may be inside a call that uses this device, and no code outside this crate
    /// may use its older handles afterwards. The driver crashes on a dead stream.
    pub unsafe fn reset(&self) -> Result<()> {
        // SAFETY: The caller's promise.
        unsafe { cuda::cuDevicePrimaryCtxReset(self.device) }.check()
    }

    /// Releases the context now, or after its objects. See [closing](crate#dropping-and-closing).
    pub fn close(&self) -> Result<()> {
        self.owner.close()
    }
}
