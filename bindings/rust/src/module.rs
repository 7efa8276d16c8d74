use crate::buffer::{Buffer, Plain};
use crate::context::Context;
use crate::error::{Result, c_string, invalid};
use crate::nvrtc;
use crate::owned::Ref;
use crate::stream::Stream;
use crate::sys::cuda::{self, CUdevice, CUfunction, CUmodule};
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

/// Loaded code. It lasts until it and all its kernels are dropped.
#[derive(Debug)]
pub struct Module {
    owner: Arc<Ref>,
    device: CUdevice,
}

impl Context {
    /// Compiles CUDA C++ with NVRTC and loads it. Unless an option names an architecture, it is the
    /// newest that both NVRTC and this device have.
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Module> {
        let names_one =
            |option: &&str| option.starts_with("-arch") || option.contains("-architecture");
        let major = self.attribute(cuda::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(cuda::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let usable = nvrtc::architectures()?
            .into_iter()
            .filter(|&number| number <= major * 10 + minor);
        let chosen = usable.max().filter(|_| !options.iter().any(names_one));
        let chosen = chosen.map(|number| format!("-arch=compute_{number}"));
        let options: Vec<&str> = options.iter().copied().chain(chosen.as_deref()).collect();
        self.load_ptx(&nvrtc::compile(source, &options)?)
    }

    /// Loads PTX text.
    pub fn load_ptx(&self, ptx: &str) -> Result<Module> {
        if ptx.starts_with('\x7f') {
            return Err(invalid("this is an ELF file, not PTX"));
        }
        // SAFETY: The driver reads text up to its zero byte. No other binary format's signature is
        // UTF-8.
        unsafe { self.load(c_string(ptx, "the PTX")?.as_bytes_with_nul()) }
    }

    /// Loads a cubin or a fat binary.
    ///
    /// # Safety
    /// The image must be whole and well formed: the driver takes its length from its contents.
    pub unsafe fn load(&self, image: &[u8]) -> Result<Module> {
        let (mut handle, image) = (ptr::null_mut(), image.as_ptr().cast());
        let owner = self.with_raw(|_| {
            Ref::new(|owner| {
                // SAFETY: The caller's promise.
                unsafe { cuda::cuModuleLoadData_owned(&mut handle, image, owner) }.check()
            })
        })?;
        let (owner, device) = (Arc::new(owner), self.device);
        Ok(Module { owner, device })
    }
}

impl Module {
    /// The kernel of that name. Declare it `extern "C"`, or its name is mangled.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name, "the kernel's name")?;
        let mut function = ptr::null_mut();
        self.owner.enter(|module| {
            // SAFETY: The module is held.
            unsafe { cuda::cuModuleGetFunction(&mut function, module as CUmodule, name.as_ptr()) }
                .check()
        })?;
        Ok(Kernel {
            module: self.owner.clone(),
            device: self.device,
            function,
        })
    }

    /// Unloads it now, unless a graph keeps it; its kernels are then gone too. See
    /// [closing](crate#dropping-and-closing).
    pub fn close(&self) -> Result<()> {
        self.owner.close()
    }
}

/// A kernel, which keeps its module loaded.
#[derive(Clone, Debug)]
pub struct Kernel {
    module: Arc<Ref>,
    device: CUdevice,
    function: CUfunction,
}

// SAFETY: The handle belongs to no thread, and is used only while its module is held.
unsafe impl Send for Kernel {}
// SAFETY: Likewise, and threads may launch one kernel at the same time.
unsafe impl Sync for Kernel {}

/// How many threads a launch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Blocks, in three dimensions.
    pub grid: [u32; 3],
    /// Threads of each block.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Shape {
    /// In one dimension, without shared memory.
    pub fn new(blocks: u32, threads: u32) -> Shape {
        Shape {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared_bytes: 0,
        }
    }
}

mod sealed {
    use super::{CUdevice, Ref, c_void};

    pub trait Passed {
        /// Where the value that the kernel gets is stored.
        fn place(&self) -> *const c_void;
        fn object(&self) -> Option<(&Ref, CUdevice)>;
    }
}

/// What a kernel can be given: a [`Plain`] value, or a [`Buffer`] for a pointer.
pub trait Argument: sealed::Passed {}

impl<T: Plain> Argument for T {}
impl<T: Plain> sealed::Passed for T {
    fn place(&self) -> *const c_void {
        ptr::from_ref(self).cast()
    }
    fn object(&self) -> Option<(&Ref, CUdevice)> {
        None
    }
}

impl<T: Plain> Argument for Buffer<T> {}
impl<T: Plain> sealed::Passed for Buffer<T> {
    fn place(&self) -> *const c_void {
        ptr::from_ref(&self.address).cast()
    }
    fn object(&self) -> Option<(&Ref, CUdevice)> {
        Some((&self.owner, self.device))
    }
}

impl Stream {
    /// Queues a kernel. Its module and buffers may be dropped or closed at once.
    ///
    /// # Safety
    /// The arguments must be those that the kernel takes, in number and in type, and the kernel
    /// must touch no memory but theirs and its own.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        shape: Shape,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let mut places: Vec<_> = arguments
            .iter()
            .map(|each| each.place().cast_mut())
            .collect();
        let mut used = vec![(&*kernel.module, kernel.device)];
        used.extend(arguments.iter().filter_map(|each| each.object()));
        let ([gx, gy, gz], [bx, by, bz]) = (shape.grid, shape.block);
        self.queue(&used, |stream| {
            let (function, shared) = (kernel.function, shape.shared_bytes);
            let (places, extra) = (places.as_mut_ptr(), ptr::null_mut());
            // SAFETY: The caller's promise. All that the launch names is held.
            unsafe {
                cuda::cuLaunchKernel(
                    function, gx, gy, gz, bx, by, bz, shared, stream, places, extra,
                )
            }
            .check()
        })
    }
}
