//! A kernel function with its specialisation: what back ends compile and caches key on.

use super::{Argument, ArgumentList, Arguments, Parameter, Signature, Specialization};
use crate::kernel::{block_index, order};
use crate::{Capabilities, Result};
use cubecl::prelude::*;
use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHasher};
use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::{fmt, marker::PhantomData, sync::Arc};

/// The compute capability from which a launch may overlap the end of the kernel before it.
pub(crate) const OVERLAPPED_LAUNCHES_FROM: u32 = 90;

/// The `expand` function of a `#[cube]` function with the parameters `P`, then the comptime `S`.
pub trait Kernel<P, S>: Copy + Send + Sync + 'static {
    /// Adds the parameters to the signature.
    fn declare(signature: &mut Signature) -> P;
    /// Emits the body.
    fn expand(self, scope: &Scope, parameters: P, specialization: S);
}

macro_rules! signatures {
    () => {};
    ($first:ident $first_argument:ident $($parameter:ident $argument:ident)*) => {
        signatures!(@one $first $first_argument $($parameter $argument)*);
        signatures!($($parameter $argument)*);
    };
    (@one $($parameter:ident $argument:ident)*) => {
        #[expect(non_snake_case, reason = "the type names double as variable names")]
        impl<K, S, $($parameter: Parameter),*> Kernel<($($parameter,)*), S> for K
        where
            K: Fn(&Scope, $($parameter,)* S) + Copy + Send + Sync + 'static,
        {
            fn declare(signature: &mut Signature) -> ($($parameter,)*) {
                ($($parameter::declare(signature),)*)
            }

            fn expand(self, scope: &Scope, ($($parameter,)*): ($($parameter,)*), specialization: S) {
                self(scope, $($parameter,)* specialization)
            }
        }

        #[expect(non_snake_case, reason = "the type names double as variable names")]
        impl<'a, $($parameter, $argument: Argument<'a, $parameter>),*> ArgumentList<'a, ($($parameter,)*)>
            for ($($argument,)*)
        {
            fn push_all(self, arguments: &mut Arguments<'a>) {
                let ($($argument,)*) = self;
                $($argument.push(arguments);)*
            }
        }
    };
}
signatures!(P0 A0 P1 A1 P2 A2 P3 A3 P4 A4 P5 A5 P6 A6 P7 A7 P8 A8 P9 A9 P10 A10 P11 A11 P12 A12 P13 A13);

pub(crate) trait Definition: Any + fmt::Debug + Send + Sync {
    fn name(&self) -> &'static str;
    fn threads_per_block(&self) -> u32;
    fn blocks_per_multiprocessor(&self) -> Option<u32>;
    fn blocks_per_cluster(&self) -> u32;
    fn needs_idle_device(&self) -> bool;
    fn define(
        &self,
        properties: &DeviceProperties,
        target: &TargetProperties,
        address: AddressType,
    ) -> KernelDefinition;
    fn hash_into(&self, hasher: &mut dyn Hasher);
    fn quick_hash(&self) -> u64;
    fn equals(&self, other: &dyn Definition) -> bool;
    fn key(&self) -> KernelKey;
}

pub(super) struct Instance<K, P, S> {
    kernel: K,
    specialization: S,
    parameters: PhantomData<fn() -> P>,
}

impl<K, P, S> Instance<K, P, S> {
    pub fn new(kernel: K, specialization: S) -> Self {
        const { assert!(size_of::<K>() == 0, "a kernel is told by its type, so it cannot hold data") };
        Self { kernel, specialization, parameters: PhantomData }
    }
}

impl<K, P, S: fmt::Debug> fmt::Debug for Instance<K, P, S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:?}", std::any::type_name::<K>(), self.specialization)
    }
}

impl<K: Kernel<P, S>, P: 'static, S: Specialization> Definition for Instance<K, P, S> {
    fn name(&self) -> &'static str {
        let path = std::any::type_name::<K>().split('<').next().unwrap_or_default();
        let is_identifier =
            |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        path.trim_end_matches("::expand")
            .rsplit("::")
            .next()
            .filter(is_identifier)
            .unwrap_or("kernel")
    }

    fn threads_per_block(&self) -> u32 {
        self.specialization.threads_per_block()
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        self.specialization.blocks_per_multiprocessor()
    }

    fn needs_idle_device(&self) -> bool {
        self.specialization.needs_idle_device()
    }

    fn blocks_per_cluster(&self) -> u32 {
        self.specialization.blocks_per_cluster()
    }

    fn define(
        &self,
        properties: &DeviceProperties,
        target: &TargetProperties,
        address: AddressType,
    ) -> KernelDefinition {
        let threads = CubeDim::new_1d(self.threads_per_block());
        let settings = KernelSettings::new(threads.into(), ExecutionMode::Unchecked, address);
        let mut builder = KernelBuilder::new(settings.kernel_name(self.name()));
        builder.runtime_properties(target.clone());
        builder.device_properties(properties);
        self.specialization.bind_types(&builder);
        let mut signature = Signature { builder, shapes: self.specialization.shapes().into_iter() };
        let blocks = NativeExpand::<usize>::declare(&mut signature);
        let parameters = K::declare(&mut signature);
        let builder = signature.builder;
        let body =
            |scope: &Scope| self.kernel.expand(scope, parameters, self.specialization.clone());
        match Capabilities::of(properties).ptx {
            Some(OVERLAPPED_LAUNCHES_FROM..) if self.specialization.ignores_previous_kernel() => {
                order::admit_next_kernel::expand(&builder);
                body(&builder);
                order::outlast_previous_kernel::expand(&builder);
            }
            Some(OVERLAPPED_LAUNCHES_FROM..) => {
                order::wait_for_previous_kernel::expand(&builder);
                if !self.specialization.waits_for_other_kernels() {
                    order::admit_next_kernel::expand(&builder);
                }
                body(&builder);
            }
            Some(_) => body(&builder),
            // A long grid is folded into rows, the last of which may be too long.
            None => branch::if_expand(&builder, is_in_grid::expand(&builder, blocks), body),
        }
        builder.build()
    }

    fn hash_into(&self, mut hasher: &mut dyn Hasher) {
        (TypeId::of::<Self>(), &self.specialization).hash(&mut hasher);
    }

    fn quick_hash(&self) -> u64 {
        let mut hasher = FxHasher::default();
        (TypeId::of::<Self>(), &self.specialization).hash(&mut hasher);
        hasher.finish()
    }

    fn equals(&self, other: &dyn Definition) -> bool {
        (other as &dyn Any)
            .downcast_ref::<Self>()
            .is_some_and(|other| other.specialization == self.specialization)
    }

    fn key(&self) -> KernelKey {
        KernelKey(Arc::new(Self::new(self.kernel, self.specialization.clone())))
    }
}

#[cube]
fn is_in_grid(blocks: usize) -> bool {
    block_index() < blocks
}

#[derive(Clone, Debug)]
pub(crate) struct KernelKey(pub Arc<dyn Definition>);

impl Hash for KernelKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash_into(hasher);
    }
}

impl PartialEq for KernelKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(&*other.0)
    }
}

impl Eq for KernelKey {}

/// A cache by kernel whose hits allocate nothing.
pub(crate) struct KernelMap<V>(RwLock<FxHashMap<u64, Vec<(KernelKey, V)>>>);

impl<V> Default for KernelMap<V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<V: Clone> KernelMap<V> {
    /// `make` runs unlocked, so that threads compile side by side; at worst two make the same value.
    pub fn get_or_make(
        &self,
        kernel: &dyn Definition,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        let hash = kernel.quick_hash();
        if let Some(bucket) = self.0.read().get(&hash)
            && let Some((_, value)) = bucket.iter().find(|(key, _)| kernel.equals(&*key.0))
        {
            return Ok(value.clone());
        }
        let value = make()?;
        self.0.write().entry(hash).or_default().push((kernel.key(), value.clone()));
        Ok(value)
    }
}
