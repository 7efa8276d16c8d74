//! Compiling CUDA C++ at run time. It needs the NVRTC library, and no driver.

use crate::error::{Error, Result, c_string};
use crate::owned::Ref;
use crate::sys::nvrtc::{self as sys, nvrtcProgram, nvrtcResult};
use std::ffi::c_char;
use std::ptr;

/// Gives PTX. The explanation of a failure is the compiler's log.
pub fn compile(source: &str, options: &[&str]) -> Result<String> {
    let source = c_string(source, "the source")?;
    let options = options.iter().map(|option| c_string(option, "an option"));
    let options = options.collect::<Result<Vec<_>>>()?;
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

    let (mut program, name, none) = (ptr::null_mut(), c"source.cu".as_ptr(), ptr::null());
    let owner = Ref::new(|owner| {
        // SAFETY: It copies both strings.
        unsafe {
            sys::nvrtcCreateProgram_owned(&mut program, source.as_ptr(), name, 0, none, none, owner)
        }
        .check()
    })?;
    // SAFETY: Nobody else has the program, and there are that many options.
    let compiled =
        unsafe { sys::nvrtcCompileProgram(program, pointers.len() as i32, pointers.as_ptr()) };
    let result = match compiled.check() {
        Ok(()) => text_of(program, sys::nvrtcGetPTXSize, sys::nvrtcGetPTX),
        Err(error) => match text_of(
            program,
            sys::nvrtcGetProgramLogSize,
            sys::nvrtcGetProgramLog,
        ) {
            Ok(log) if !log.is_empty() => Err(Error::new(error.kind(), log)),
            _ => Err(error),
        },
    };
    owner.close()?;
    result
}

/// The architectures that it compiles for, such as 90 for `compute_90`.
pub fn architectures() -> Result<Vec<i32>> {
    let mut count = 0;
    // SAFETY: It only stores a number.
    unsafe { sys::nvrtcGetNumSupportedArchs(&mut count) }.check()?;
    let mut numbers = vec![0; count as usize];
    // SAFETY: It stores that many.
    unsafe { sys::nvrtcGetSupportedArchs(numbers.as_mut_ptr()) }.check()?;
    Ok(numbers)
}

fn text_of(
    program: nvrtcProgram,
    measure: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> nvrtcResult,
    fill: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
) -> Result<String> {
    let mut size = 0;
    // SAFETY: The caller owns the program.
    unsafe { measure(program, &mut size) }.check()?;
    let mut bytes = vec![0u8; size + 1];
    // SAFETY: Likewise, and it writes as much as it has measured.
    unsafe { fill(program, bytes.as_mut_ptr().cast()) }.check()?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_end_matches('\0').into())
}
