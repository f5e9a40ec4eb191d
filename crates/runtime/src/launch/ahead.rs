//! Compiling the kernels of one call side by side.

use crate::backend::Backend;
use crate::{Device, Result};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

impl Device {
    /// Makes `call`, which launches several kernels. The first time for each `key`, it is rehearsed
    /// beforehand to learn which they are, and they are compiled on a thread each.
    ///
    /// `key` is only a hint: a kernel that it does not foretell compiles at its launch, as usual.
    ///
    /// ```
    /// let device = warpsmith_runtime::Device::new()?;
    /// let items = device.alloc::<u32>(16)?;
    /// device.compile_together("clear", |device| device.fill_bytes(&items, 0))?;
    /// assert_eq!(device.download(&items)?, [0; 16]);
    /// # Ok::<(), warpsmith_runtime::Error>(())
    /// ```
    pub fn compile_together(&self, key: impl Hash, call: impl Fn(&Device) -> Result) -> Result {
        if let Backend::Cuda(stream) = self.backend()
            && self.queue.compiled_together.lock().insert(FxBuildHasher.hash_one(key))
        {
            let wanted = Arc::new(Mutex::default());
            let mut rehearsal = self.compile_only()?;
            rehearsal.wanted = Some(wanted.clone());
            call(&rehearsal)?;
            let kernels = FxHashSet::from_iter(std::mem::take(&mut *wanted.lock()));
            let compiler = &stream.context.compiler;
            // A kernel that fails, or gets no thread, is compiled again by its launch.
            std::thread::scope(|scope| {
                for kernel in &kernels {
                    let compile = || compiler.binary(&*kernel.0).map(drop);
                    let _ = std::thread::Builder::new().spawn_scoped(scope, compile);
                }
            });
        }
        call(self)
    }
}
