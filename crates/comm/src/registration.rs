//! Windows, as the host makes and passes them.

use crate::kernel::WindowExpand;
use crate::request::MAX_WINDOWS;
use crate::routes::{Mappings, map};
use crate::{Communicator, Transport};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{ElementType, Error, RawBuffer, Result, require};

/// A buffer of each rank that all ranks' kernels can put to and get from. It is the argument for a
/// kernel's [`Window`](crate::Window).
pub struct Registered<'a> {
    communicator: &'a Communicator,
    number: u32,
    own: RawBuffer,
    /// The address of, for each rank, an address (0 if the proxy serves it) and a size.
    table: u64,
    /// Which of the communicator's mappings are this window's. It alone decides when they end.
    mappings: usize,
}

impl Communicator {
    /// Collective: makes a window of each rank's `buffer`. Their sizes may differ.
    ///
    /// It may be [pinned](warpsmith_runtime::Device::alloc_pinned) memory, unless another process is
    /// reached directly. It waits for what this rank has queued, such as filling the buffer.
    pub fn register(&self, buffer: &RawBuffer) -> Result<Registered<'_>> {
        let number = self.memory.lock().windows.len();
        require!(number < MAX_WINDOWS, "a communicator has at most {MAX_WINDOWS} windows");
        let own = self.world.agree(self.usable_bytes(buffer))?;
        self.memory.lock().windows.push(own.clone());
        self.proxy.iter().for_each(|proxy| proxy.register(own.clone()));

        let sizes = self.world.gather_in("register", &own.size())?;
        let is_direct = |rank| self.transport(rank) == Some(Transport::Direct);
        let tried = map(&self.world, &self.device, &own, is_direct)?.into_iter().enumerate();
        let mappings = tried.map(|(rank, mapping)| is_direct(rank).then_some(mapping).transpose());
        let mappings: Mappings = self.world.agree(mappings.collect())?;
        let entries = mappings.iter().zip(sizes).flat_map(|(mapping, size)| {
            [mapping.as_ref().map_or(0, RawBuffer::address), size as u64]
        });
        let table = self.world.agree(self.device.upload(&Vec::from_iter(entries)))?;
        let (address, mut memory) = (table.address(), self.memory.lock());
        memory.tables.push(table);
        memory.mappings.push(mappings);
        let (number, mappings) = (number as u32, memory.mappings.len() - 1);
        Ok(Registered { communicator: self, number, own, table: address, mappings })
    }

    fn usable_bytes(&self, buffer: &RawBuffer) -> Result<RawBuffer> {
        require!(!buffer.is_empty(), "a window cannot be empty");
        // It fails for a buffer of another device.
        self.device.export(buffer, false)?;
        let mut others = (0..self.world.ranks()).filter(|&rank| rank != self.world.rank());
        let is_mapped = others.any(|rank| self.transport(rank) == Some(Transport::Direct));
        if buffer.host_pointer().is_some() && is_mapped && self.world.has_processes() {
            let why = "windows in pinned memory need the proxy transport between processes";
            return Err(Error::Unsupported(why.into()));
        }
        self.sync().and_then(|()| buffer.reinterpret(ElementType::U8))
    }
}

impl Registered<'_> {
    /// Copies, on this rank's stream, bytes of a local buffer to a rank that is reached directly.
    pub fn queue_put(&self, rank: usize, offset: usize, source: &RawBuffer) -> Result {
        self.communicator.device.copy(source, &self.mapped(rank, offset, source.size())?)
    }

    /// The inverse of [`queue_put`](Self::queue_put).
    pub fn queue_get(&self, rank: usize, offset: usize, target: &RawBuffer) -> Result {
        self.communicator.device.copy(&self.mapped(rank, offset, target.size())?, target)
    }

    fn mapped(&self, rank: usize, offset: usize, len: usize) -> Result<RawBuffer> {
        let memory = self.communicator.memory.lock();
        let mapping = memory.mappings[self.mappings].get(rank).and_then(Option::as_ref);
        let unmapped = || Error::InvalidArgument(format!("rank {rank} is not reached directly"));
        mapping.ok_or_else(unmapped)?.slice(offset..offset.saturating_add(len))
    }
}

impl<'a> Argument<'a, &'static WindowExpand> for &'a Registered<'_> {
    fn push(self, arguments: &mut Arguments<'a>) {
        let (own, ranks) = (&self.own, self.communicator.world.ranks() as u64);
        [u64::from(self.number), own.address(), own.size() as u64, self.table, ranks]
            .into_iter()
            .for_each(|word| arguments.scalar(word));
    }
}
