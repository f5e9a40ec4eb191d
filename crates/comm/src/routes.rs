//! Choosing the transport to each rank.

use crate::{Transport, World};
use warpsmith_runtime::{Device, Error, RawBuffer, Result};

pub(crate) struct Routes {
    /// By rank. The choice is the same from both ends.
    pub transports: Vec<Transport>,
    /// Whether any two ranks need a proxy. All then run one, as all take part in its fences.
    pub has_proxy: bool,
    shares_gpu: Vec<bool>,
}

/// By rank: its bytes, where this rank's kernels can use them.
pub(crate) type Mappings = Vec<Option<RawBuffer>>;

impl Routes {
    /// Collective: two ranks are direct if each can map the other's `state`.
    pub fn find(
        world: &World,
        device: &Device,
        wanted: Option<Transport>,
        state: &RawBuffer,
    ) -> Result<(Self, Mappings)> {
        let gpus = world.gather_in("find GPUs", &device.info().pci_address)?;
        let is_ours = |rank| world.shares_machine_with(rank) && gpus[rank] == gpus[world.rank()];
        let shares_gpu = (0..world.ranks()).map(is_ours).collect();
        let tried = map(world, device, state, |_| wanted != Some(Transport::Proxy))?;
        if wanted == Some(Transport::Direct) {
            let refusal = tried.iter().enumerate().find_map(|(rank, mapping)| {
                let why = mapping.as_ref().err()?;
                Some(Error::Unsupported(format!("rank {rank} cannot be reached directly: {why}")))
            });
            world.agree(refusal.map_or(Ok(()), Err))?;
        }
        let can_map = world.gather_in("map", &Vec::from_iter(tried.iter().map(Result::is_ok)))?;
        let mappings = tried.into_iter().zip(&can_map);
        let mappings: Mappings =
            mappings.map(|(ours, theirs)| ours.ok().filter(|_| theirs[world.rank()])).collect();
        let transport = |mapping: &Option<_>| match mapping {
            Some(_) => Transport::Direct,
            None => Transport::Proxy,
        };
        let has_proxy = can_map.iter().flatten().any(|can| !can);
        let routes =
            Self { transports: mappings.iter().map(transport).collect(), has_proxy, shares_gpu };
        world.agree(routes.check_streams(world, device))?;
        Ok((routes, mappings))
    }

    /// This rank among them.
    pub fn ranks_on_this_gpu(&self) -> impl Iterator<Item = usize> {
        (0..self.shares_gpu.len()).filter(|&rank| self.shares_gpu[rank])
    }

    fn check_streams(&self, world: &World, device: &Device) -> Result {
        let ranks = if world.has_processes() { 1 } else { self.ranks_on_this_gpu().count() };
        let (streams, limit) =
            (ranks << usize::from(self.has_proxy), device.side_by_side_streams()?);
        if streams > limit {
            return Err(Error::Unsupported(format!(
                "{ranks} ranks on one GPU need {streams} streams side by side, and it has {limit}; \
                 CUDA_DEVICE_MAX_CONNECTIONS allows up to 32"
            )));
        }
        Ok(())
    }
}

/// Collective: offers `bytes` to the `wanted` ranks, and tries to map what they offer.
pub(crate) fn map(
    world: &World,
    device: &Device,
    bytes: &RawBuffer,
    wanted: impl Fn(usize) -> bool,
) -> Result<Vec<Result<RawBuffer>>> {
    let is_near = |rank| wanted(rank) && world.shares_machine_with(rank);
    let is_asked_for = (0..world.ranks()).any(|rank| rank != world.rank() && is_near(rank));
    let offer = is_asked_for.then(|| device.export(bytes, world.has_processes()));
    let offer = offer.map(|offer| offer.map_err(|error| error.to_string()));
    let offers = world.gather_in("offer memory", &offer)?;
    let import = |(rank, offer)| match offer {
        _ if rank == world.rank() && wanted(rank) => Ok(bytes.clone()),
        // SAFETY: it was made on this machine for ranks like this one. Its owner keeps the buffer
        // until this rank has dropped the mapping: see `Communicator::close` and its `drop`.
        Some(Ok(export)) if is_near(rank) => unsafe { device.import(&export) },
        Some(Err(why)) => Err(Error::Unavailable(why)),
        _ => Err(Error::Unavailable("it is on another machine".into())),
    };
    Ok(offers.into_iter().enumerate().map(import).collect())
}
