//! What stands for the CUDA back end in a build without it, so that no other code asks for the feature.
//! The three ways in give an error, and so none of these types ever has a value.

use crate::launch::{Arguments, Boxes, Definition, EncodedMap, PixelWalk};
use crate::{DeviceInfo, Error, Export, RawBuffer, Result};
use cubecl::ir::DeviceProperties;
use std::{sync::Arc, time::Duration};

fn absent<T>() -> Result<T> {
    Err(Error::Unavailable("this build leaves out the `cuda` feature".into()))
}

pub(crate) fn device_count() -> Result<usize> {
    absent()
}

impl Context {
    pub fn open(_ordinal: usize) -> Result<&'static Self> {
        absent()
    }
}

impl Compiler {
    pub fn offline(_compute_capability: u32) -> Result<(Arc<Self>, DeviceInfo)> {
        absent()
    }
}

macro_rules! never_made {
    ($(struct $name:ident { $($field:ident: $kind:ty),* } $(fn $call:ident $inputs:tt -> $output:ty;)*)*) => {$(
        pub(crate) struct $name { $(pub $field: $kind,)* }

        impl $name {
            $(pub fn $call $inputs -> $output { unreachable!("there is no CUDA device") })*
        }
    )*};
}

never_made! {
    struct Capture { id: u64 }
    struct Compiler { properties: DeviceProperties }
        fn binary(&self, _: &dyn Definition) -> Result;
    struct Context { ordinal: usize, info: DeviceInfo, compiler: Arc<Compiler> }
        fn export(&self, _: &RawBuffer, _: bool) -> Result<Export>;
        fn import(&self, _: &Export) -> Result<Memory>;
        fn resident_blocks(&self, _: &dyn Definition) -> Result<usize>;
    struct Event {}
        fn record(_: &Stream) -> Result<Self>;
        fn since(&self, _: &Self) -> Result<Duration>;
    struct Executable {}
        fn record(_: &Stream, _: impl FnOnce() -> Result) -> Result<Self>;
        fn launch(&self, _: &Stream) -> Result;
    struct Gate {}
        fn closed(_: &Stream) -> Self;
        fn address(&self) -> u64;
    struct Memory { pointer: u64, context: &'static Context }
        fn alloc(_: &Context, _: usize) -> Result<Self>;
        fn borrow(_: &Context, _: u64) -> Self;
        fn host_word(_: &Context) -> Result<Self>;
        fn pinned(_: &Context, _: usize) -> Result<Self>;
        fn is_pinned(&self) -> bool;
    struct Stream { context: &'static Context }
        fn create(_: &Context) -> Result<Self>;
        fn alloc_scratch(&self, _: usize) -> Result<Memory>;
        fn capture(&self) -> Result<Option<Capture>>;
        fn copy(&self, _: &RawBuffer, _: &RawBuffer) -> Result;
        fn fill(&self, _: &RawBuffer, _: u8) -> Result;
        fn launch(&self, _: &dyn Definition, _: usize, _: &Arguments) -> Result;
        fn read(&self, _: &RawBuffer, _: &mut [u8]) -> Result;
        fn sync(&self) -> Result;
        fn write(&self, _: &RawBuffer, _: &[u8]) -> Result;
}

impl Stream {
    pub fn encode<const RANK: usize>(
        &self,
        _: &Boxes<RANK>,
        _: Option<[PixelWalk; 2]>,
    ) -> Result<EncodedMap> {
        absent()
    }
}
