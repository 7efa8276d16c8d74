#![doc = include_str!("../README.md")]

mod buffer;
mod callback;
mod context;
mod error;
mod graph;
mod module;
pub mod nvrtc;
mod owned;
mod stream;
pub mod sys;

pub use buffer::{Buffer, Plain};
pub use callback::Logger;
pub use context::{Context, device_count};
pub use error::{Error, ErrorKind, Result};
pub use graph::Graph;
pub use module::{Argument, Kernel, Module, Shape};
pub use owned::{Counts, counts, flush};
pub use stream::{Event, Stream};
