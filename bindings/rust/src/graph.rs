use crate::error::{Result, invalid};
use crate::owned::Ref;
use crate::stream::Stream;
use crate::sys::cuda::{self, CUdevice, CUgraph, CUgraphExec, CUstream};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::{ptr, slice};

/// Work that [`Stream::capture`] has recorded, ready to launch. It keeps the buffers, modules, host
/// data and closures that the work uses, so they may be dropped or closed before it.
#[derive(Debug)]
pub struct Graph {
    owner: Ref,
    device: CUdevice,
}

impl Graph {
    /// Destroys it now, or after its launches. See [closing](crate#dropping-and-closing).
    pub fn close(&self) -> Result<()> {
        self.owner.close()
    }
}

impl Stream {
    /// Records the work that `record` queues, in place of doing it. The capture ends however
    /// `record` does. Waiting for the stream meanwhile is an error, and ruins the capture.
    pub fn capture(&mut self, record: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        Stream::capture_all(slice::from_mut(self), |streams| record(&streams[0]))
    }

    /// The same for several streams, whose work becomes parallel branches of one graph. Events may
    /// order them. The graph ends when all of them have.
    pub fn capture_all(
        streams: &mut [Stream],
        record: impl FnOnce(&[Stream]) -> Result<()>,
    ) -> Result<Graph> {
        let captured = Captured::new(streams);
        let streams = &*captured.0;
        let (first, others) = streams
            .split_first()
            .ok_or_else(|| invalid("there is no stream"))?;
        let branch = || {
            others
                .iter()
                .try_for_each(|other| other.wait(&first.record()?))?;
            record(streams)?;
            others
                .iter()
                .try_for_each(|other| first.wait(&other.record()?))
        };
        let owners = others.iter().map(|other| &other.owner);
        Ref::hold_all(owners, || {
            first.with_raw(|stream| make_exec(stream, branch))
        })
        .map(|owner| {
            let device = first.device;
            Graph { owner, device }
        })
    }

    /// Queues the graph's work. The driver lets only one thread use a graph at a time, so this
    /// takes it by `&mut`.
    pub fn replay(&self, graph: &mut Graph) -> Result<()> {
        self.queue(&[(&graph.owner, graph.device)], |stream| {
            // SAFETY: Both are held, and no other thread has the graph.
            graph
                .owner
                .hold(|exec| unsafe { cuda::cuGraphLaunch(exec as CUgraphExec, stream) }.check())
        })
    }
}

/// Marks streams while they are in a capture.
struct Captured<'a>(&'a mut [Stream]);

impl<'a> Captured<'a> {
    fn new(streams: &'a mut [Stream]) -> Self {
        for stream in &mut *streams {
            stream.is_captured = true;
        }
        Captured(streams)
    }
}

impl Drop for Captured<'_> {
    fn drop(&mut self) {
        for stream in &mut *self.0 {
            stream.is_captured = false;
        }
    }
}

fn make_exec(stream: CUstream, record: impl FnOnce() -> Result<()>) -> Result<Ref> {
    // In this mode, any thread may go on allocating and freeing.
    let mode = cuda::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: The caller holds the stream.
    unsafe { cuda::cuStreamBeginCapture(stream, mode) }.check()?;
    let recorded = catch_unwind(AssertUnwindSafe(record));
    let graph = end_capture(stream);
    recorded.unwrap_or_else(|panic| resume_unwind(panic))?;
    graph?.hold(|graph| instantiate(graph as CUgraph))
}

fn end_capture(stream: CUstream) -> Result<Ref> {
    let mut graph = ptr::null_mut();
    // SAFETY: The caller holds the stream.
    Ref::new(|owner| unsafe { cuda::cuStreamEndCapture_owned(stream, &mut graph, owner) }.check())
}

fn instantiate(graph: CUgraph) -> Result<Ref> {
    let mut exec = ptr::null_mut();
    Ref::new(|owner| {
        // SAFETY: The caller holds the graph, and no other thread has it.
        unsafe { cuda::cuGraphInstantiate_owned(&mut exec, graph, 0, owner) }.check()
    })
}
