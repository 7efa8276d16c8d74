use crate::context::Context;
use crate::error::{ErrorKind, Result, check_runtime, invalid};
use crate::owned::Ref;
use crate::sys::cuda::{self, CUdevice, CUevent, CUstream};
use crate::sys::runtime;
use std::ptr;
use std::time::Duration;

/// A queue of work for the device. It does not wait for the default stream, or for any other.
#[derive(Debug)]
pub struct Stream {
    pub(crate) owner: Ref,
    pub(crate) device: CUdevice,
    pub(crate) is_captured: bool,
}

impl Context {
    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        let (mut handle, flags) = (ptr::null_mut(), cuda::CU_STREAM_NON_BLOCKING.0);
        let owner = self.with_raw(|_| {
            Ref::new(|owner| {
                // SAFETY: It only stores a handle and a ref.
                unsafe { cuda::cuStreamCreate_owned(&mut handle, flags, owner) }.check()
            })
        })?;
        Ok(Stream {
            owner,
            device: self.device,
            is_captured: false,
        })
    }
}

impl Stream {
    /// Waits for the work that is queued.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: The stream is held.
        self.with_raw(|stream| unsafe { cuda::cuStreamSynchronize(stream) }.check())
    }

    /// An event that happens when the work that is queued now has been done.
    pub fn record(&self) -> Result<Event> {
        self.with_raw(|stream| {
            let mut event = ptr::null_mut();
            let owner = Ref::new(|owner| {
                // SAFETY: It only stores a handle and a ref.
                unsafe { cuda::cuEventCreate_owned(&mut event, 0, owner) }.check()
            })?;
            // SAFETY: The stream is held, and nobody else has the event.
            unsafe { cuda::cuEventRecord(event, stream) }.check()?;
            let is_captured = self.is_captured;
            Ok(Event { owner, is_captured })
        })
    }

    /// Makes this stream's later work wait for the event. One that was recorded in a capture is
    /// only for the streams of that [`capture_all`](Stream::capture_all).
    pub fn wait(&self, event: &Event) -> Result<()> {
        // This stream would join the capture, which could end during another thread's call on it.
        // The graph would have that call's work, and not keep what the work uses.
        if event.is_captured && !self.is_captured {
            return Err(invalid(
                "the event is of a capture, and this stream is not: use Stream::capture_all",
            ));
        }
        self.with_raw(|stream| {
            event.owner.hold(|event| {
                // SAFETY: Both are held.
                unsafe { cuda::cuStreamWaitEvent(stream, event as CUevent, 0) }.check()
            })
        })
    }

    /// Runs `work` with the stream's handle. Its context is current, and no thread can destroy it.
    pub fn with_raw<T>(&self, work: impl FnOnce(CUstream) -> Result<T>) -> Result<T> {
        self.owner.enter(|handle| work(handle as CUstream))
    }

    /// Destroys it now; its work goes on. See [closing](crate#dropping-and-closing).
    pub fn close(&self) -> Result<()> {
        self.owner.close()
    }

    /// Holds the objects, each with its device, while `work` queues something that uses them.
    pub(crate) fn queue(
        &self,
        used: &[(&Ref, CUdevice)],
        work: impl FnOnce(CUstream) -> Result<()>,
    ) -> Result<()> {
        self.with_raw(|stream| {
            Ref::hold_all(used.iter().map(|(owner, _)| *owner), || {
                work(stream)?;
                // A release waits for the work of the object's own context only.
                for (owner, _) in used.iter().filter(|(_, device)| *device != self.device) {
                    // SAFETY: The stream is held.
                    check_runtime(unsafe { runtime::cushim_keep(owner.0, stream.cast()) })
                        .or_else(|_| self.synchronize())?;
                }
                Ok(())
            })
        })
    }
}

/// A point in a stream's work, from [`Stream::record`].
#[derive(Debug)]
pub struct Event {
    owner: Ref,
    is_captured: bool,
}

impl Event {
    /// Waits until it has happened.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: The event is held.
        self.owner
            .enter(|event| unsafe { cuda::cuEventSynchronize(event as CUevent) }.check())
    }

    /// Whether it has happened.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: The event is held.
        let query = |event| unsafe { cuda::cuEventQuery(event as CUevent) }.check();
        match self.owner.enter(query) {
            Err(error) if error.kind() == ErrorKind::Driver(cuda::CUDA_ERROR_NOT_READY) => {
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }

    /// The device's time from an earlier event to this one, or zero if that came later. Both must
    /// have happened.
    pub fn since(&self, earlier: &Event) -> Result<Duration> {
        let mut ms = 0.0;
        self.owner.enter(|end| {
            earlier.owner.hold(|start| {
                // SAFETY: Both are held.
                unsafe { cuda::cuEventElapsedTime(&mut ms, start as CUevent, end as CUevent) }
                    .check()
            })
        })?;
        Ok(Duration::try_from_secs_f32(ms / 1000.0).unwrap_or_default())
    }

    /// Destroys it now. See [closing](crate#dropping-and-closing).
    pub fn close(&self) -> Result<()> {
        self.owner.close()
    }
}
