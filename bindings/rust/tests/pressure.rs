//! Dropping frees in the background, so an allocation must wait for that before it fails.

mod support;

use cushim::sys::cuda::CUDA_ERROR_OUT_OF_MEMORY;
use cushim::{Context, ErrorKind, Result};

#[test]
fn an_allocation_fails_only_when_live_buffers_fill_the_device() -> Result<()> {
    const MIB: usize = 1 << 20;
    if support::set_device_memory(3 * MIB as u64).is_none() {
        eprintln!("skipped: only the simulator's device can be made small");
        return Ok(());
    }
    let stream = Context::primary(0)?.stream()?;
    for _ in 0..50 {
        stream.zeros::<u8>(2 * MIB)?;
    }
    let _live = stream.zeros::<u8>(2 * MIB)?;
    let error = stream.zeros::<u8>(2 * MIB).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Driver(CUDA_ERROR_OUT_OF_MEMORY));
    assert!(error.explanation().contains("live"), "{error}");
    Ok(())
}
