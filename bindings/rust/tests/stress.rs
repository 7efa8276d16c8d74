//! 64 threads use and close the same objects, on both sides of a reset. Nothing may be left.

mod support;

use cushim::{Buffer, Context, Counts, ErrorKind, Kernel, Result, Stream};
use std::sync::Barrier;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};
use support::{ANY_KIND, PATIENCE, USER_OBJECT, census, load_twice, twice};

const THREADS: usize = 64;
const ROUNDS: usize = 8;
/// Of one thread in one round.
const CALLS: usize = 3;

struct Shared {
    stream: Stream,
    buffer: Buffer<i32>,
}

fn unless_gone(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::Gone => Ok(()),
        result => result,
    }
}

/// Each thread uses both objects, and a quarter of them close one meanwhile.
fn race(shared: &Shared, own: &Stream, index: usize) -> Result<()> {
    let Shared { stream, buffer } = shared;
    match index % 8 {
        3 => buffer.close()?,
        7 => stream.close()?,
        _ => {}
    }
    let copy = own.zeros(2)?;
    unless_gone(stream.copy(buffer, &copy))?;
    unless_gone(own.download(buffer).map(|items| assert_eq!(items, [6, 9])))
}

fn outlive_buffers(
    stream: &mut Stream,
    kernel: &Kernel,
    seed: i32,
    calls: &Sender<()>,
) -> Result<()> {
    let (work, result) = (stream.upload([seed, -seed])?, stream.zeros(2)?);
    let calls = calls.clone();
    let mut graph = stream.capture(|stream| {
        twice(stream, kernel, &work)?;
        stream.copy(&work, &result)?;
        stream.call(move || calls.send(()).unwrap())
    })?;
    if seed % 2 == 0 {
        work.close()?;
    }
    drop(work);
    cushim::flush(None)?; // the nearest thing to a forced collection
    stream.replay(&mut graph)?;
    stream.replay(&mut graph)?;
    drop(graph);
    assert_eq!(stream.download(&result)?, [4 * seed, -4 * seed]);
    Ok(())
}

fn work(shared: &[Shared], kernel: &Kernel, index: usize, calls: Sender<()>) -> Result<()> {
    let mut stream = Context::primary(0)?.stream()?;
    for (round, shared) in shared.iter().enumerate() {
        race(shared, &stream, index + round)?;
        outlive_buffers(&mut stream, kernel, (index + round) as i32, &calls)?;
        let (calls, closed_inside) = (calls.clone(), stream.zeros::<u8>(64)?);
        stream.call(move || {
            closed_inside.close().unwrap();
            calls.send(()).unwrap();
        })?;
    }
    stream.synchronize()
}

fn storm() -> Result<()> {
    let context = Context::primary(0)?;
    let kernel = load_twice(&context)?;
    let mut shared = Vec::new();
    for _ in 0..ROUNDS {
        let stream = context.stream()?;
        let buffer = stream.upload([6, 9])?;
        stream.synchronize()?;
        shared.push(Shared { stream, buffer });
    }
    let (calls, received) = channel();
    let start = Barrier::new(THREADS);
    thread::scope(|scope| {
        for index in 0..THREADS {
            let (shared, kernel, start, calls) = (&shared, &kernel, &start, calls.clone());
            scope.spawn(move || {
                start.wait();
                work(shared, kernel, index, calls).unwrap();
            });
        }
    });
    drop(calls);
    assert_eq!(received.try_iter().count(), THREADS * ROUNDS * CALLS);
    // The channel ends with the last closure.
    assert_eq!(
        received.recv_timeout(PATIENCE),
        Err(RecvTimeoutError::Disconnected)
    );
    Ok(())
}

/// Gives back what the reset has made stale, to be dropped once its addresses have new owners.
fn reset() -> Result<impl Sized> {
    let context = Context::primary(0)?;
    let (mut stream, kernel) = (context.stream()?, load_twice(&context)?);
    let buffer = stream.upload([1])?;
    let mut graph = stream.capture(|stream| twice(stream, &kernel, &buffer))?;
    stream.synchronize()?;
    // SAFETY: No other thread of this test is running.
    unsafe { context.reset()? };

    let fresh = Context::primary(0)?.stream()?;
    let (gone, other) = (Some(ErrorKind::Gone), fresh.upload([1])?);
    let kind = |result: Result<()>| result.err().map(|error| error.kind());
    assert_eq!(kind(stream.synchronize()), gone);
    assert_eq!(kind(fresh.clear(&buffer)), gone);
    assert_eq!(kind(twice(&fresh, &kernel, &other)), gone);
    assert_eq!(kind(fresh.replay(&mut graph)), gone);
    Ok((context, stream, kernel, buffer, graph))
}

#[test]
fn nothing_is_lost_freed_twice_or_left() -> Result<()> {
    storm()?;
    let stale = reset()?;
    thread::scope(|scope| {
        let second = scope.spawn(storm);
        drop(stale);
        second.join().unwrap()
    })?;

    // The driver gives back what a graph kept a little after the graph has gone.
    let deadline = Instant::now() + PATIENCE;
    while cushim::counts() != Counts::default() && Instant::now() < deadline {
        cushim::flush(None)?;
        thread::sleep(Duration::from_millis(1));
    }
    cushim::flush(None)?;
    assert_eq!(cushim::counts(), Counts::default());
    if let Some((census, user_objects)) = census(ANY_KIND).zip(census(USER_OBJECT)) {
        // The driver never releases the user object of an exec that a reset has destroyed.
        assert_eq!(user_objects.live, 1);
        assert_eq!((census.live, census.invalid_frees), (1, 0), "{census:?}");
        assert!(census.freed > (THREADS * ROUNDS) as u64, "{census:?}");
    }
    Ok(())
}
