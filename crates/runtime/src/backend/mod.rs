//! The seam between the one [`crate::Device`] and what carries out its work.

mod cpp;
#[cfg_attr(not(feature = "cudarc"), path = "without_cuda.rs")]
pub(crate) mod cuda;
pub(crate) mod hip;
pub(crate) mod portable;
pub(crate) mod vulkan;

use crate::launch::{Arguments, Definition};
use crate::{ElementType, RawBuffer, Result, require};
use cubecl::ir::{DeviceProperties, features::TypeUsage};
use cubecl::server::Handle;
use portable::Portable;
use std::sync::Arc;

pub(crate) enum Backend {
    Cuda(cuda::Stream),
    Portable(Portable),
    CompileOnly(Box<Target>),
}

/// What a compile-only device compiles for.
#[derive(Clone)]
pub(crate) enum Target {
    Cuda(Arc<cuda::Compiler>),
    Hip(Arc<hip::Offline>),
    /// CubeCL compiles on its own thread at the first launch, so there is nothing to do ahead.
    Portable(Portable),
}

pub(crate) enum Allocation {
    Cuda(cuda::Memory),
    Portable(Handle),
    /// Memory of a compile-only device.
    Imaginary,
}

impl Allocation {
    /// An address space and the first address in it, for telling alignment and overlap.
    #[inline]
    pub fn location(&self) -> (usize, usize) {
        match self {
            Self::Cuda(memory) => (0, memory.pointer as usize),
            Self::Portable(handle) => portable::location(handle),
            Self::Imaginary => (std::ptr::from_ref(self).addr(), 0),
        }
    }
}

impl Backend {
    pub fn properties(&self) -> &DeviceProperties {
        match self {
            Self::Cuda(stream) => &stream.context.compiler.properties,
            Self::Portable(client) => client.properties(),
            Self::CompileOnly(target) => match &**target {
                Target::Cuda(compiler) => &compiler.properties,
                Target::Hip(offline) => &offline.properties,
                Target::Portable(client) => client.properties(),
            },
        }
    }

    #[inline]
    pub fn supports(&self, element: ElementType) -> bool {
        // Our CUDA properties hold every element type; this spares each call the look-up.
        matches!(self, Self::Cuda(_))
            || self.properties().type_usage(element.stored().0).contains(TypeUsage::Buffer)
    }

    pub fn new_stream(&self) -> Result<Self> {
        Ok(match self {
            Self::Cuda(stream) => Self::Cuda(cuda::Stream::create(stream.context)?),
            Self::Portable(client) => Self::Portable(client.clone()),
            Self::CompileOnly(_) => self.compile_only(),
        })
    }

    pub fn compile_only(&self) -> Self {
        Self::CompileOnly(match self {
            Self::Cuda(stream) => Box::new(Target::Cuda(stream.context.compiler.clone())),
            Self::Portable(client) => Box::new(Target::Portable(client.clone())),
            Self::CompileOnly(target) => target.clone(),
        })
    }

    pub fn alloc(&self, bytes: usize) -> Result<Allocation> {
        match self {
            Self::Cuda(stream) => cuda::Memory::alloc(stream.context, bytes).map(Allocation::Cuda),
            Self::Portable(client) => client.alloc(bytes).map(Allocation::Portable),
            Self::CompileOnly(_) => Ok(Allocation::Imaginary),
        }
    }

    /// Memory that only this stream will use.
    pub fn alloc_scratch(&self, bytes: usize) -> Result<Allocation> {
        match self {
            Self::Cuda(stream) => stream.alloc_scratch(bytes).map(Allocation::Cuda),
            _ => self.alloc(bytes),
        }
    }

    pub fn alloc_zeroed_word(&self) -> Result<Allocation> {
        match self {
            Self::Cuda(stream) => cuda::Memory::host_word(stream.context).map(Allocation::Cuda),
            Self::Portable(client) => Ok(Allocation::Portable(client.zeroed_word())),
            Self::CompileOnly(_) => Ok(Allocation::Imaginary),
        }
    }

    pub fn check_owns(&self, buffer: &RawBuffer) -> Result {
        let owns = match (self, &*buffer.allocation) {
            (Self::Cuda(stream), Allocation::Cuda(memory)) => {
                std::ptr::eq(stream.context, memory.context)
            }
            (Self::Portable(client), Allocation::Portable(handle)) => client.owns(handle),
            (backend, _) => matches!(backend, Self::CompileOnly(_)),
        };
        require!(owns, "{buffer:?} belongs to another device");
        Ok(())
    }

    pub fn write(&self, buffer: &RawBuffer, bytes: &[u8]) -> Result {
        match self {
            Self::Cuda(stream) => stream.write(buffer, bytes),
            Self::Portable(client) => client.write(buffer, bytes),
            Self::CompileOnly(_) => Ok(()),
        }
    }

    pub fn read(&self, buffer: &RawBuffer, bytes: &mut [u8]) -> Result {
        match self {
            Self::Cuda(stream) => stream.read(buffer, bytes),
            Self::Portable(client) => client.read(buffer, bytes),
            Self::CompileOnly(_) => {
                bytes.fill(0);
                Ok(())
            }
        }
    }

    pub fn sync(&self) -> Result {
        match self {
            Self::Cuda(stream) => stream.sync(),
            Self::Portable(client) => client.sync(),
            Self::CompileOnly(_) => Ok(()),
        }
    }

    /// Which capture the stream is in, if any.
    pub fn capture_id(&self) -> Result<Option<u64>> {
        match self {
            Self::Cuda(stream) => Ok(stream.capture()?.map(|capture| capture.id)),
            _ => Ok(None),
        }
    }

    pub fn launch(&self, kernel: &dyn Definition, blocks: usize, arguments: &Arguments) -> Result {
        arguments.buffers.iter().try_for_each(|buffer| self.check_owns(buffer))?;
        match self {
            Self::Cuda(stream) => stream.launch(kernel, blocks, arguments),
            Self::Portable(client) => client.launch(kernel, blocks, arguments),
            Self::CompileOnly(target) => match &**target {
                Target::Cuda(compiler) => compiler.binary(kernel).map(drop),
                Target::Hip(offline) => offline.lower(kernel),
                Target::Portable(_) => Ok(()),
            },
        }
    }
}
