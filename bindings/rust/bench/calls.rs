//! A plain call through the crate, beside the same call through `bindgen --dynamic-loading`.
//! run-tests --bench builds it, with bindgen's output as the module `bindgen`.

#[allow(warnings)]
mod bindgen {
    include!("bindgen.rs");
}

use cushim::sys::cuda;
use std::hint::black_box;
use std::time::Instant;
use std::{env, ptr};

const CALLS: u32 = 200_000;
const ROUNDS: u32 = 101;
const TARGET: f64 = 1.10;

#[inline(never)]
fn nanoseconds(call: &mut impl FnMut() -> u32) -> f64 {
    let (start, mut failures) = (Instant::now(), 0);
    for _ in 0..CALLS {
        failures |= call();
    }
    assert_eq!(failures, 0);
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

/// The best of alternating rounds, so that both meet the same noise.
fn compare(name: &str, mut ours: impl FnMut() -> u32, mut theirs: impl FnMut() -> u32) {
    let (mut our_best, mut their_best) = (f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        our_best = our_best.min(nanoseconds(&mut ours));
        their_best = their_best.min(nanoseconds(&mut theirs));
    }
    let ratio = our_best / their_best;
    let verdict = if ratio <= TARGET { "met" } else { "MISSED" };
    println!(
        "{name}: {our_best:.2} ns / bindgen {their_best:.2} ns = {ratio:.2}x, target <= {TARGET:.2}x: {verdict}"
    );
}

fn main() -> cushim::Result<()> {
    let path = env::var("CUSHIM_CUDA_LIBRARY").unwrap_or("libcuda.so.1".into());
    let driver = unsafe { bindgen::Cuda::new(path) }.unwrap();
    let driver = black_box(&driver);
    let context = cushim::Context::primary(0)?;
    println!("On {}", context.name()?);
    context.with_raw(|_| {
        let (mut ours, mut theirs) = (ptr::null_mut(), ptr::null_mut());
        compare(
            "cuCtxGetCurrent",
            || unsafe { cuda::cuCtxGetCurrent(&mut ours) }.0,
            || unsafe { driver.cuCtxGetCurrent(&mut theirs) },
        );
        let (mut ours, mut theirs) = (0, 0);
        let warp_size = cuda::CU_DEVICE_ATTRIBUTE_WARP_SIZE;
        compare(
            "cuDeviceGetAttribute",
            || unsafe { cuda::cuDeviceGetAttribute(&mut ours, warp_size, 0) }.0,
            || unsafe { driver.cuDeviceGetAttribute(&mut theirs, warp_size.0, 0) },
        );
        Ok(())
    })
}
