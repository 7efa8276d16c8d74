//! Uses the binding in cuda.rs, on a GPU or the simulator. The log needs CUDA 12.9.
//!
//!     lib=$(pkg-config --variable=libdir cushim)
//!     rustc --edition 2021 main.rs -L "$lib" -C link-arg=-Wl,-rpath,"$lib" && ./main

mod cuda;

use cuda::{counts, Device, Logger, Result};
use std::{process, sync::mpsc, thread};

fn a_closure_hears_the_log() -> Result<()> {
    let device = Device::open(0)?;
    let (sender, messages) = mpsc::sync_channel(64);
    let logger = Logger::new(move |message| drop(sender.try_send(message.to_owned())))?;
    assert_eq!(counts().closures, 1);

    let refusal = device.upload(&[]).err().expect("no bytes were allocated");
    assert_eq!(refusal.to_string(), "CUDA_ERROR_INVALID_VALUE");
    drop(logger);

    // This ends only when the closure, which owns the sender, has been dropped.
    let heard: Vec<String> = messages.iter().collect();
    assert!(heard.iter().any(|message| message.contains("cuMemAlloc")));
    assert_eq!(counts().closures, 0);
    println!("the driver logged {heard:?}");
    Ok(())
}

fn a_buffer_outlives_its_device_and_is_freed_on_another_thread() -> Result<()> {
    let device = Device::open(0)?;
    let buffer = device.upload(b"cushim")?;
    drop(device);
    assert_eq!(counts().bytes, 6);

    // No context was ever current on this thread.
    let bytes = thread::spawn(move || buffer.download()).join().unwrap()?;
    assert_eq!(bytes, b"cushim");
    assert_eq!(counts().bytes, 0);
    println!("read back {:?}", String::from_utf8_lossy(&bytes));
    Ok(())
}

fn main() {
    let outcome = a_closure_hears_the_log()
        .and_then(|()| a_buffer_outlives_its_device_and_is_freed_on_another_thread());
    if let Err(error) = outcome {
        eprintln!("{error}");
        process::exit(1);
    }
    assert_eq!(counts().objects, 0);
}
