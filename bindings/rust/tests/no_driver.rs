//! A program starts without a driver, and is told what was tried.

use cushim::sys::cuda::CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
use cushim::{Context, ErrorKind, Logger};
use std::sync::Arc;

#[test]
fn the_error_names_the_file() {
    // SAFETY: This is the only test of its process.
    unsafe { std::env::set_var("CUSHIM_CUDA_LIBRARY", "/absent/libcuda.so.1") };
    let error = Context::primary(0).unwrap_err();
    assert_eq!(
        error.kind(),
        ErrorKind::Driver(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED)
    );
    assert!(
        error.explanation().contains("/absent/libcuda.so.1"),
        "{error}"
    );

    let data = Arc::new(());
    let captured = data.clone();
    Logger::new(move |_, _| drop(captured.clone())).unwrap_err();
    assert_eq!(Arc::strong_count(&data), 1);
}
