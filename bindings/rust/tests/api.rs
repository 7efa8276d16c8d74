//! Each part of the crate, on whichever driver is selected.
#![allow(clippy::undocumented_unsafe_blocks)]

mod support;

use cushim::sys::{cuda, nvrtc};
use cushim::{Context, ErrorKind, Logger, Result, Stream};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::ptr;
use std::sync::mpsc::{RecvTimeoutError, channel};
use support::{PATIENCE, load_twice, twice};

fn stream() -> Result<Stream> {
    Context::primary(0)?.stream()
}

#[test]
fn every_type_is_send_and_sync() {
    fn shared<T: Send + Sync>() {}
    shared::<(Context, Stream, cushim::Buffer<u8>, cushim::Event, Logger)>();
    shared::<(cushim::Module, cushim::Kernel, cushim::Graph, cushim::Error)>();
}

#[test]
fn buffers_are_filled_copied_and_read() -> Result<()> {
    let stream = stream()?;
    let (first, second) = (stream.zeros::<[f32; 2]>(2)?, stream.zeros(2)?);
    assert_eq!(stream.download(&first)?, [[0.0; 2]; 2]);
    stream.write(&first, [[1.0, 2.0], [3.0, 4.0]])?;
    stream.copy(&first, &second)?;
    stream.clear(&first)?;
    assert_eq!(stream.download(&second)?, [[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(stream.download(&first)?, [[0.0; 2]; 2]);
    assert_eq!(stream.download(&stream.upload(Vec::<u8>::new())?)?, []);
    Ok(())
}

#[test]
fn bad_input_is_refused() -> Result<()> {
    let context = Context::primary(0)?;
    let stream = context.stream()?;
    let (short, long) = (stream.zeros::<u8>(2)?, stream.zeros(3)?);
    let errors = [
        stream.write(&short, [1, 2, 3]).unwrap_err(),
        stream.copy(&long, &short).unwrap_err(),
        stream.zeros::<u64>(usize::MAX / 4).unwrap_err(),
        context.load_ptx("a\0b").unwrap_err(),
        context.load_ptx("\x7fELF").unwrap_err(),
    ];
    assert_eq!(
        errors[0].to_string(),
        "invalid input: 3 items for a buffer of 2"
    );
    assert_eq!(
        errors.map(|error| error.kind()),
        [ErrorKind::InvalidInput; 5]
    );
    let error = Context::primary(999).unwrap_err();
    assert_eq!(
        error.kind(),
        ErrorKind::Driver(cuda::CUDA_ERROR_INVALID_DEVICE)
    );
    Ok(())
}

#[test]
fn a_status_that_the_header_lacks_is_just_a_number() {
    let error = cuda::CUresult(123_456).check().unwrap_err();
    assert_eq!(error.to_string(), "CUDA error 123456");
}

#[test]
fn a_closed_object_is_gone() -> Result<()> {
    let stream = stream()?;
    let buffer = stream.upload([1])?;
    buffer.close()?;
    buffer.close()?;
    assert_eq!(
        stream.download(&buffer).unwrap_err().kind(),
        ErrorKind::Gone
    );
    assert_eq!(stream.clear(&buffer).unwrap_err().kind(), ErrorKind::Gone);
    Ok(())
}

#[test]
fn a_scope_holds_its_object_and_restores_the_context_after_a_panic() -> Result<()> {
    let current = || {
        let mut context = ptr::null_mut();
        unsafe { cuda::cuCtxGetCurrent(&mut context) }
            .check()
            .map(|()| context)
    };
    let stream = stream()?;
    let buffer = stream.upload([7u8])?;
    stream.synchronize()?;
    let mut byte = 0u8;
    buffer.with_raw(|address| {
        buffer.close()?;
        unsafe { cuda::cuMemcpyDtoH_per_thread((&raw mut byte).cast(), address, 1) }.check()
    })?;
    assert_eq!(byte, 7);
    assert!(!stream.with_raw(|_| current())?.is_null());
    assert!(catch_unwind(|| stream.with_raw::<()>(|_| panic!("expected"))).is_err());
    assert!(current()?.is_null());
    Ok(())
}

#[test]
fn a_panic_in_a_callback_or_its_drop_stops_there() -> Result<()> {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("expected");
        }
    }
    let stream = stream()?;
    let (sender, receiver) = channel();
    let (bomb, witness) = (Bomb, sender.clone());
    stream.call(move || {
        let _captured = (&bomb, &witness);
        panic_any(Bomb)
    })?;
    stream.call(move || sender.send("later").unwrap())?;
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok("later"));
    assert_eq!(
        receiver.recv_timeout(PATIENCE),
        Err(RecvTimeoutError::Disconnected)
    );
    stream.synchronize()
}

#[test]
fn a_graph_keeps_its_buffers_code_data_and_closures() -> Result<()> {
    let context = Context::primary(0)?;
    let (mut stream, kernel) = (context.stream()?, load_twice(&context)?);
    let (work, result) = (stream.zeros(2)?, stream.zeros(2)?);
    let (sender, receiver) = channel();
    let mut graph = stream.capture(|stream| {
        stream.write(&work, [20, 21])?;
        twice(stream, &kernel, &work)?;
        stream.copy(&work, &result)?;
        stream.call(move || sender.send(()).unwrap())
    })?;
    work.close()?;
    drop((kernel, context));
    cushim::flush(None)?;
    for _ in 0..2 {
        stream.clear(&result)?;
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&result)?, [40, 42]);
    }
    assert_eq!(receiver.try_iter().count(), 2);
    drop(graph);
    assert_eq!(
        receiver.recv_timeout(PATIENCE),
        Err(RecvTimeoutError::Disconnected)
    );
    Ok(())
}

#[test]
fn a_capture_ends_however_its_closure_does() -> Result<()> {
    let mut stream = stream()?;
    let buffer = stream.upload([5])?;
    assert!(
        stream
            .capture(|stream| stream.download(&buffer).map(drop))
            .is_err()
    );
    assert!(catch_unwind(AssertUnwindSafe(|| stream.capture(|_| panic!("expected")))).is_err());
    assert_eq!(stream.download(&buffer)?, [5]);
    Ok(())
}

/// Another thread could be inside a call on it as the capture ends, and its data would be freed.
#[test]
fn a_shared_stream_cannot_join_a_capture() -> Result<()> {
    let (mut captured, shared) = (stream()?, stream()?);
    let joined = captured.capture(|captured| shared.wait(&captured.record()?));
    assert_eq!(joined.unwrap_err().kind(), ErrorKind::InvalidInput);
    shared.wait(&captured.record()?)?;
    shared.synchronize()
}

#[test]
fn streams_are_captured_together() -> Result<()> {
    let mut streams = [stream()?, stream()?];
    let (work, result) = (streams[0].zeros(1)?, streams[0].zeros(1)?);
    let mut graph = Stream::capture_all(&mut streams, |streams| {
        streams[0].write(&work, [3])?;
        streams[1].wait(&streams[0].record()?)?;
        streams[1].copy(&work, &result)
    })?;
    drop(work);
    streams[0].replay(&mut graph)?;
    assert_eq!(streams[0].download(&result)?, [3]);

    let unjoined = Stream::capture_all(&mut streams, |streams| {
        streams[1].clear(&result)?;
        streams[1].write(&result, [1, 2])
    });
    assert_eq!(unjoined.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(streams[1].download(&result)?, [3]);
    assert!(Stream::capture_all(&mut [], |_| Ok(())).is_err());
    Ok(())
}

#[test]
fn a_logger_hears_failures_until_it_is_dropped() -> Result<()> {
    cushim::device_count()?;
    let (sender, receiver) = channel();
    let logger = Logger::new(move |_, text| {
        let _ = sender.send(text.to_owned());
    })?;
    Context::primary(999).unwrap_err();
    drop(logger);
    let heard: Vec<String> = receiver.iter().collect();
    assert!(
        heard.iter().any(|text| text.contains("cuDeviceGet")),
        "{heard:?}"
    );
    Ok(())
}

#[test]
fn nvrtc_gives_ptx_or_its_log() -> Result<()> {
    let source = r#"extern "C" __global__ void NAME() {}"#;
    assert!(cushim::nvrtc::compile(source, &["-DNAME=chosen"])?.contains(".entry chosen"));
    let error = cushim::nvrtc::compile("nonsense here", &[]).unwrap_err();
    assert_eq!(
        error.kind(),
        ErrorKind::Nvrtc(nvrtc::NVRTC_ERROR_COMPILATION)
    );
    assert!(error.explanation().contains("source.cu(1)"), "{error}");
    Ok(())
}
