//! A rank whose host threads post to the rings in place of kernels.

use crate::backoff::Backoff;
use crate::layout::Layout;
use crate::proxy::{Control, Proxy};
use crate::request::{NO_TALLY, Request};
use crate::{Options, World, has_reached};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use warpsmith_runtime::{Buffer, Device, Result};

/// Tickets start here, so that they wrap in every test.
const FIRST_TICKET: u64 = u64::MAX - 5;
pub const CONTEXTS: u32 = 2;

pub struct Producer {
    pub proxy: Proxy,
    pub control: Arc<Control>,
    pub device: Device,
    world: World,
    tickets: [AtomicU64; CONTEXTS as usize],
}

impl Producer {
    pub fn start(world: &World, ring_depth: u32) -> Result<Self> {
        let options = Options { contexts: CONTEXTS, ring_depth, ..Options::default() };
        let device = Device::new()?;
        let control = Arc::new(Control::new(&device, Layout::new(options, world.ranks())?, true)?);
        (0..CONTEXTS).for_each(|context| control.ring(context).skip_to(FIRST_TICKET));
        let proxy = Proxy::start(world, &device, control.clone())?;
        let tickets = std::array::from_fn(|_| AtomicU64::new(FIRST_TICKET));
        Ok(Self { proxy, control, device, world: world.clone(), tickets })
    }

    /// Collective: the next window.
    pub fn window(&self, bytes: &[u8]) -> Result<Buffer<u8>> {
        let buffer = self.device.upload(bytes)?;
        self.proxy.register((*buffer).clone());
        self.world.barrier().map(|()| buffer)
    }

    pub fn draw_ticket(&self, context: u32) -> u64 {
        self.tickets[context as usize].fetch_add(1, Ordering::Relaxed)
    }

    pub fn try_post(&self, context: u32, ticket: u64, request: Request) -> bool {
        self.control.ring(context).try_write(ticket, std::array::from_fn(|word| request.word(word)))
    }

    pub fn post(&self, context: u32, request: Request) {
        let ticket = self.draw_ticket(context);
        self.wait_until("a credit", || self.try_post(context, ticket, request));
    }

    pub fn flush(&self, context: u32) {
        let next = self.tickets[context as usize].load(Ordering::Relaxed);
        let done = self.control.ring(context).done;
        self.wait_until("a flush", || has_reached(done.load(Ordering::Acquire), next, 64));
    }

    pub fn wait_for_tally(&self, context: u32, place: u32, least: u64) {
        self.wait_until("a tally", || has_reached(self.control.tally(context, place), least, 64));
    }

    /// Collective.
    pub fn settle(&self) -> Result {
        self.proxy.settle(self.world.deadline()).and_then(|()| self.world.barrier())
    }

    pub fn wait_until(&self, what: &str, has_come: impl Fn() -> bool) {
        let mut backoff = Backoff::default();
        while !has_come() {
            assert!(
                backoff.pause() < World::DEADLINE,
                "{what} never came: {:?}",
                self.proxy.check()
            );
        }
    }
}

/// Between two windows, each given with an offset.
pub fn request(
    kind: u32,
    peer: usize,
    remote: (u32, usize),
    local: (u32, usize),
    bytes: usize,
) -> Request {
    Request {
        kind,
        peer: peer as u32,
        remote_window: remote.0,
        remote_offset: remote.1 as u64,
        local_window: local.0,
        local_offset: local.1 as u64,
        bytes: bytes as u64,
        signal: NO_TALLY,
        amount: 0,
        counter: NO_TALLY,
    }
}
