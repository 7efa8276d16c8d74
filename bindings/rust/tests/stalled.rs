//! What happens while a stream is behind. Many driver calls would wait for it, so this has a process
//! to itself.

mod support;

use cushim::{Context, ErrorKind, Result};
use std::time::Duration;
use support::{load_twice, stall, twice};

#[test]
fn dropping_waits_for_nothing_and_frees_after_the_queued_work() -> Result<()> {
    let context = Context::primary(0)?;
    let (stream, other) = (context.stream()?, context.stream()?);
    let kernel = load_twice(&context)?;
    let (work, result) = (stream.upload([1, 2])?, stream.zeros(2)?);
    let start = stream.record()?;

    let stalled = stall(&stream)?;
    twice(&stream, &kernel, &work)?;
    stream.copy(&work, &result)?;
    let end = stream.record()?;
    other.wait(&end)?;
    drop((work, kernel, stream, context));
    assert!(!end.is_done()?);
    let flushed = cushim::flush(Some(Duration::ZERO));
    assert_eq!(flushed.unwrap_err().kind(), ErrorKind::Timeout);

    drop(stalled);
    assert_eq!(other.download(&result)?, [2, 4]);
    assert!(end.is_done()?);
    end.since(&start)?;
    cushim::flush(None)?;
    assert_eq!(cushim::counts().allocations, 1);
    Ok(())
}
