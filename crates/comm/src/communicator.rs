//! A rank's connection to the others, as its host code sees it.

use crate::kernel::{COUNTER_BITS, Wiring};
use crate::layout::Layout;
use crate::placement::near_zeros;
use crate::proxy::{Control, Proxy};
use crate::routes::{Mappings, Routes};
use crate::{Options, Transport, World};
use parking_lot::Mutex;
use std::sync::Arc;
use warpsmith_runtime::kernel::{Fault, remote::Reach};
use warpsmith_runtime::{Buffer, Device, Error, RawBuffer, Result, require};

/// What lets the kernels of one device put, get and signal. The [crate](crate) has an example.
///
/// Its windows live as long as it does. [`close`](Self::close) frees them at once; if it is only
/// dropped, they are kept until all ranks have left.
pub struct Communicator {
    pub(crate) proxy: Option<Proxy>,
    pub(crate) device: Device,
    pub(crate) routes: Routes,
    pub(crate) wiring: Wiring,
    pub(crate) control: Arc<Control>,
    /// The device's block of words, and for each rank the address of its own, or 0.
    pub(crate) state: Buffer<u64>,
    pub(crate) peer_states: Buffer<u64>,
    pub(crate) memory: Mutex<Memory>,
    /// Last, since the proxy and the mappings must be gone when this rank says farewell.
    pub(crate) world: World,
}

/// What other ranks use here, and what this one uses there.
#[derive(Default)]
pub(crate) struct Memory {
    pub windows: Vec<RawBuffer>,
    /// Those of the ranks' states, and then of each window.
    pub mappings: Vec<Mappings>,
    pub tables: Vec<Buffer<u64>>,
    /// Whether no other rank has a mapping any more.
    is_returned: bool,
}

impl Communicator {
    /// Collective: connects `device` to the other ranks' devices.
    ///
    /// It is [`Error::Unsupported`] if the device cannot run kernels side by side.
    pub fn new(world: &World, device: &Device, options: Options) -> Result<Self> {
        let theirs = world.gather_in("Communicator::new", &options)?;
        if let Some(rank) = theirs.iter().position(|theirs| *theirs != options) {
            return Err(Error::InvalidArgument(format!("rank {rank} has other options")));
        }
        let layout = Layout::new(options, world.ranks())?;
        let state = device.side_by_side_streams();
        let state = state.and_then(|_| near_zeros(device, layout.broken() as usize));
        let state = world.agree(state)?;
        let (routes, mappings) = Routes::find(world, device, options.transport, &state)?;
        let is_private =
            routes.ranks_on_this_gpu().count() == world.ranks() && !world.has_processes();
        let is_private = is_private && !routes.has_proxy && !options.system_scope;
        let wiring = Wiring {
            layout,
            has_direct: routes.transports.contains(&Transport::Direct),
            has_proxy: routes.transports.contains(&Transport::Proxy),
            reach: if is_private { Reach::Gpu } else { Reach::System },
            has_bulk_copies: options.bulk_copies && device.capabilities().ptx >= Some(90),
        };
        let addresses = mappings.iter().map(|state| state.as_ref().map_or(0, RawBuffer::address));
        let peer_states = world.agree(device.upload(&Vec::from_iter(addresses)))?;
        let control = Arc::new(world.agree(Control::new(device, layout, routes.has_proxy))?);
        let proxy = routes.has_proxy.then(|| Proxy::start(world, device, control.clone()));
        let proxy = world.agree(proxy.transpose())?;
        let memory = Mutex::new(Memory { mappings: vec![mappings], ..Memory::default() });
        let (device, world) = (device.clone(), world.clone());
        Ok(Self { proxy, device, routes, wiring, control, state, peer_states, memory, world })
    }

    /// The ranks, with the deadline of all waits.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The device whose kernels it serves.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How a rank is reached, if there is that rank.
    pub fn transport(&self, rank: usize) -> Option<Transport> {
        self.routes.transports.get(rank).copied()
    }

    /// Whether another process has this GPU too. Without MPS, their kernels then take turns.
    pub fn shares_gpu_with_a_process(&self) -> bool {
        self.world.has_processes() && self.routes.ranks_on_this_gpu().count() > 1
    }

    /// Waits for this rank's kernels, and returns what they or the proxy met.
    ///
    /// Once a wait has passed its deadline, this and all collective calls fail.
    pub fn sync(&self) -> Result {
        let synced = self.device.sync();
        let failure = self.proxy.as_ref().and_then(|proxy| proxy.check().err());
        let late = self.control.is_broken().then_some(Error::Fault(Fault::DeadlinePassed));
        failure.or(late).map_or(synced, |error| Err(self.world.give_up(error)))
    }

    /// Collective: waits until all ranks' kernels have ended, and all that they put has landed.
    pub fn barrier(&self) -> Result {
        self.world.agree(self.sync())?;
        if let Some(proxy) = &self.proxy {
            proxy.settle(self.world.deadline()).map_err(|error| self.world.give_up(error))?;
            self.world.barrier()?;
        }
        Ok(())
    }

    /// Waits for this rank's kernels, and gives one of its signals.
    pub fn signal(&self, context: u32, signal: u32) -> Result<u64> {
        let signals = self.wiring.layout.options.signals;
        require!(signal < signals, "there is no signal {signal} among {signals}");
        self.tally(context, signal)
    }

    /// Waits for this rank's kernels, and gives one of its counters.
    pub fn counter(&self, context: u32, counter: u32) -> Result<u64> {
        let layout = self.wiring.layout;
        let counters = layout.options.counters;
        require!(counter < counters, "there is no counter {counter} among {counters}");
        Ok(self.tally(context, layout.counters() + counter)? & ((1 << COUNTER_BITS) - 1))
    }

    fn tally(&self, context: u32, place: u32) -> Result<u64> {
        let layout = self.wiring.layout;
        let contexts = layout.options.contexts;
        require!(context < contexts, "there is no context {context} among {contexts}");
        self.sync()?;
        let word = (context * layout.context_words() + place) as usize;
        let direct = self.device.download(&self.state.slice(word..=word)?)?[0];
        Ok(direct.wrapping_add(self.control.tally(context, place)))
    }

    /// Collective: a [`barrier`](Self::barrier), after which the windows are this rank's alone again.
    pub fn close(mut self) -> Result {
        self.barrier()?;
        self.memory.get_mut().mappings.clear();
        self.world.barrier()?;
        self.memory.get_mut().is_returned = true;
        Ok(())
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        // Kernels may still need the proxy and the mappings. Their errors have nowhere to go.
        let _ = self.device.sync();
        let memory = self.memory.get_mut();
        if !memory.is_returned {
            let state = RawBuffer::clone(&self.state);
            self.world.keep_until_all_have_left(memory.windows.drain(..).chain([state]));
        }
    }
}
