//! Every function, type and constant, as `cushim generate --target rust` writes them.
//!
//! A function has its header's name, and takes what it takes there. One that creates something
//! also has an `_owned` form, and one that takes a callback a `_closure` form.

/// The driver: cuda.h and its companions.
#[path = "../generated/cushim_cuda.rs"]
pub mod cuda;

/// NVRTC: nvrtc.h.
#[path = "../generated/cushim_nvrtc.rs"]
pub mod nvrtc;

/// The cushim runtime: cushim.h.
#[path = "../generated/cushim.rs"]
pub mod runtime;
