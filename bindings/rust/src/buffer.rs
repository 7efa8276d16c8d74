use crate::callback::drop_box;
use crate::error::{Result, check_runtime, invalid};
use crate::owned::Ref;
use crate::stream::Stream;
use crate::sys::cuda::{self, CUdevice, CUdeviceptr, CUstream};
use crate::sys::runtime::{self, CUSHIM_FAILED};
use std::marker::PhantomData;
use std::ptr;

/// A type that may be copied to and from the device as bytes.
///
/// # Safety
/// Every pattern of bits must be a value of it, and it must have no padding.
pub unsafe trait Plain: Copy + Send + Sync + 'static {}

macro_rules! plain {
    ($($number:ty)*) => {$(
        // SAFETY: It is a number.
        unsafe impl Plain for $number {}
    )*};
}
plain!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

// SAFETY: An array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// Device memory, from [`Stream::zeros`] or [`Stream::upload`].
///
/// Work takes it by shared reference, as the GPU goes on after any borrow has ended. Two streams
/// that write to it without an [`Event`](crate::Event) between them leave unspecified values.
#[derive(Debug)]
pub struct Buffer<T: Plain> {
    pub(crate) owner: Ref,
    pub(crate) address: CUdeviceptr,
    pub(crate) device: CUdevice,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Plain> Buffer<T> {
    /// How many items it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Runs `work` with the buffer's address. Its context is current, and no thread can free it.
    pub fn with_raw<R>(&self, work: impl FnOnce(CUdeviceptr) -> Result<R>) -> Result<R> {
        self.owner.enter(work)
    }

    /// Frees it now, unless a graph keeps it. See [closing](crate#dropping-and-closing).
    pub fn close(&self) -> Result<()> {
        self.owner.close()
    }

    fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    fn expect_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        let room = self.len;
        Err(invalid(format!("{len} items for a buffer of {room}")))
    }
}

impl Stream {
    /// A buffer of `len` items, which this stream fills with zeros.
    pub fn zeros<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.allocate(len)?;
        self.clear(&buffer)?;
        Ok(buffer)
    }

    /// A buffer that this stream fills with `items`, as [`write`](Stream::write) does.
    pub fn upload<T: Plain>(&self, items: impl Into<Vec<T>>) -> Result<Buffer<T>> {
        let items = items.into();
        let buffer = self.allocate(items.len())?;
        self.write(&buffer, items)?;
        Ok(buffer)
    }

    /// Queues filling the buffer with zeros.
    pub fn clear<T: Plain>(&self, buffer: &Buffer<T>) -> Result<()> {
        self.queue(&[(&buffer.owner, buffer.device)], |stream| {
            // SAFETY: The buffer is held, and has that many bytes.
            unsafe { cuda::cuMemsetD8Async(buffer.address, 0, buffer.bytes(), stream) }.check()
        })
    }

    /// Queues a copy of `items` to a buffer of the same length. They are dropped when the copy is
    /// done, or under capture when the graph is gone. A `Vec` is taken as it is, a slice cloned.
    pub fn write<T: Plain>(&self, buffer: &Buffer<T>, items: impl Into<Vec<T>>) -> Result<()> {
        let items = items.into();
        buffer.expect_len(items.len())?;
        let source = items.as_ptr().cast();
        let host = own(items)?;
        self.queue(&[(&buffer.owner, buffer.device)], |stream| {
            // SAFETY: Both have that many bytes. The items are kept below.
            unsafe { cuda::cuMemcpyHtoDAsync(buffer.address, source, buffer.bytes(), stream) }
                .check()?;
            keep_or_wait(host, stream)
        })
    }

    /// Queues a copy between two buffers of the same length.
    pub fn copy<T: Plain>(&self, from: &Buffer<T>, to: &Buffer<T>) -> Result<()> {
        to.expect_len(from.len)?;
        let both = [(&from.owner, from.device), (&to.owner, to.device)];
        self.queue(&both, |stream| {
            // SAFETY: Both are held, and have that many bytes.
            unsafe { cuda::cuMemcpyDtoDAsync(to.address, from.address, to.bytes(), stream) }.check()
        })
    }

    /// Waits for this stream's work, and gives what the buffer then holds.
    pub fn download<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        self.synchronize()?;
        let mut items = Vec::<T>::with_capacity(buffer.len);
        let target = items.as_mut_ptr().cast();
        buffer.with_raw(|address| {
            // SAFETY: Both have that many bytes. The copy is done when the call returns, and no
            // capture can take it, since this crate captures no default stream.
            unsafe { cuda::cuMemcpyDtoH_per_thread(target, address, buffer.bytes()) }.check()
        })?;
        // SAFETY: The copy has written them, and any bits are a `T`.
        unsafe { items.set_len(buffer.len) };
        Ok(items)
    }

    fn allocate<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len.checked_mul(size_of::<T>());
        let bytes = bytes.ok_or_else(|| invalid(format!("{len} items are too many")))?;
        let mut address = 0;
        let owner = self.owner.enter(|_| {
            Ref::new(|owner| {
                // SAFETY: It only stores an address and a ref. The driver refuses an empty allocation.
                unsafe { cuda::cuMemAlloc_owned(&mut address, bytes.max(1), owner) }.check()
            })
        })?;
        Ok(Buffer {
            owner,
            address,
            device: self.device,
            len,
            items: PhantomData,
        })
    }
}

/// A ref whose destroy drops the value.
fn own<T: Send + 'static>(value: T) -> Result<Ref> {
    let data = Box::into_raw(Box::new(value));
    // SAFETY: The runtime drops the box once, on any thread.
    match unsafe { runtime::cushim_own(ptr::null_mut(), Some(drop_box::<T>), data.cast()) } {
        0 => {
            // SAFETY: After a failure the box is still ours.
            drop(unsafe { Box::from_raw(data) });
            check_runtime(CUSHIM_FAILED).map(|()| Ref(0))
        }
        owner => Ok(Ref(owner)),
    }
}

/// Host memory that queued work reads must not be freed, whatever fails.
fn keep_or_wait(host: Ref, stream: CUstream) -> Result<()> {
    // SAFETY: The caller holds the stream.
    check_runtime(unsafe { runtime::cushim_keep(host.0, stream.cast()) })
        // SAFETY: Likewise.
        .or_else(|_| unsafe { cuda::cuStreamSynchronize(stream) }.check())
        .inspect_err(|_| host.leak())
}
