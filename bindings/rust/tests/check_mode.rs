//! A plain call goes through the shim's slot, which in check mode must go on watching every call.
#![allow(clippy::undocumented_unsafe_blocks)]

use cushim::sys::cuda;
use cushim::{Context, Result};

#[test]
fn a_plain_call_on_a_dead_stream_is_reported() -> Result<()> {
    // This process has no other test, and nothing has read the variable yet.
    unsafe { std::env::set_var("CUSHIM_CHECK", "1") };
    let context = Context::primary(0)?;
    let stream = context.stream()?;
    let handle = stream.with_raw(Ok)?;
    let ask = || context.with_raw(|_| unsafe { cuda::cuStreamGetFlags(handle, &mut 0) }.check());
    ask()?;
    stream.close()?;
    let error = ask().unwrap_err();
    assert!(error.explanation().contains("destroyed"), "{error}");
    Ok(())
}
