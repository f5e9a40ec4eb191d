//! One of the eight benchmarks with all its settings, and which flags suit which.

use super::flags::{Load, Memory, Name, Operation, Rival, Scope, Sharing};
use crate::word;
use warpsmith::comm::{Group, Options, Transport};
use warpsmith::launch::Specialization;
use warpsmith::{Error, Result, require};

const MAX_SIZES: usize = 100_000;
/// What a signal carries.
const SIGNAL_BYTES: usize = 8;
pub const LANES: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// One operation, and a wait for its local completion.
    Ping,
    PingPong,
    /// An operation by each group, and one wait at the very end.
    Bandwidth,
}

/// What a benchmark's kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub pattern: Pattern,
    pub operation: Operation,
    pub is_strong: bool,
    pub group: Group,
    pub threads: u32,
    /// Without credit checks, the iterations from one flush to the next.
    pub flush_every: Option<u32>,
}

impl Specialization for Shape {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }
}

pub struct Benchmark {
    pub name: Name,
    pub load: Load,
    pub shape: Shape,
    pub options: Options,
    pub sizes: Vec<usize>,
    pub window_bytes: usize,
    pub warm_up: u32,
    pub iterations: u32,
    pub rival: Rival,
}

impl Operation {
    pub fn signals(self) -> bool {
        matches!(self, Self::PutSignal | Self::Signal)
    }
}

impl Benchmark {
    pub fn new(name: Name, load: &Load, transport: Option<Transport>) -> Result<Self> {
        let (pattern, operation) = kind_of(name, load.operation)?;
        let (blocks, threads) = (load.blocks.unwrap_or(1), load.threads.unwrap_or(1));
        let depth = load.depth.unwrap_or(1024);
        require!(depth > 0, "--gin_tx_depth must be positive");
        let options = Options {
            transport,
            contexts: blocks,
            ring_depth: depth.max(2).checked_next_power_of_two().unwrap_or(depth),
            checks_credits: !load.skips_credit_check,
            system_scope: load.system_scope,
            ..Options::default()
        };
        require!(blocks > 0, "-c must be positive");
        options.check()?;
        let group = group_of(load.scope, threads)?;
        let mut shape = Shape {
            pattern,
            operation,
            is_strong: load.is_strong,
            group,
            threads,
            flush_every: None,
        };
        if load.skips_credit_check {
            let (groups, depth) = (shape.groups(), options.ring_depth);
            require!(
                groups <= depth,
                "without credit checks, {groups} requests overrun a ring of {depth}"
            );
            shape.flush_every = Some((depth / 2 / groups).max(1));
        }
        check_flags(load, shape)?;
        let (mut sizes, mut window_bytes) = sizes(load)?;
        if operation == Operation::Signal {
            (sizes, window_bytes) = (vec![SIGNAL_BYTES], SIGNAL_BYTES);
        }
        let (warm_up, iterations) = (load.warm_up.unwrap_or(50), load.iters.unwrap_or(500));
        require!(iterations > 0, "-n must be positive");
        let (load, rival) = (load.clone(), load.peer.unwrap_or(Rival::Host));
        Ok(Self { name, load, shape, options, sizes, window_bytes, warm_up, iterations, rival })
    }

    pub fn blocks(&self) -> u32 {
        self.options.contexts
    }

    /// The operations of one rank in one iteration.
    pub fn messages(&self) -> usize {
        self.blocks() as usize * self.shape.groups() as usize
    }

    /// How many slots of that size are in use. Single threads share theirs with those of other
    /// blocks, as upstream; warps and blocks have their own while there are enough.
    pub fn slots(&self, size: usize) -> usize {
        let users = match self.shape.group {
            Group::Thread => self.shape.threads as usize,
            _ => self.messages(),
        };
        users.min(self.window_bytes / size)
    }

    /// Whether that rank issues operations.
    pub fn is_active(&self, rank: usize) -> bool {
        rank == 0 || self.load.is_both_ways || self.shape.pattern == Pattern::PingPong
    }

    pub fn uses_host_memory(&self) -> bool {
        [self.load.local_memory, self.load.remote_memory].contains(&Some(Memory::Host))
    }
}

impl Shape {
    /// In a block.
    pub fn groups(&self) -> u32 {
        match self.group {
            Group::Thread => self.threads,
            Group::Warp => self.threads / LANES,
            Group::Block => 1,
        }
    }
}

pub fn group_of(scope: Option<Scope>, threads: u32) -> Result<Group> {
    let group = scope.map_or(Group::Thread, Group::from);
    require!((1..=1024).contains(&threads), "-t is from 1 to 1024, not {threads}");
    let has_whole_warps = group != Group::Warp || threads.is_multiple_of(LANES);
    require!(has_whole_warps, "--scope warp needs -t to be a multiple of {LANES}, not {threads}");
    Ok(group)
}

fn kind_of(name: Name, chosen: Option<Operation>) -> Result<(Pattern, Operation)> {
    let put = chosen.unwrap_or(Operation::Put);
    let (pattern, operation) = match name {
        Name::PutPing => (Pattern::Ping, put),
        Name::GetPing => (Pattern::Ping, Operation::Get),
        Name::SignalPing => (Pattern::Ping, Operation::Signal),
        Name::PutPingPong => (Pattern::PingPong, put),
        Name::SignalPingPong => (Pattern::PingPong, Operation::Signal),
        Name::PutBandwidth => (Pattern::Bandwidth, put),
        Name::GetBandwidth => (Pattern::Bandwidth, Operation::Get),
        Name::SignalBandwidth => (Pattern::Bandwidth, Operation::Signal),
        _ => return Err(Error::InvalidArgument(format!("{} is no benchmark", word(name)))),
    };
    require!(chosen.is_none_or(|chosen| chosen == operation), "--gin_op is for the put benchmarks");
    let counts_in_vain = pattern == Pattern::PingPong && operation == Operation::PutCounter;
    require!(!counts_in_vain, "--gin_op put_counter cannot give the peer its turn in a ping-pong");
    Ok((pattern, operation))
}

fn check_flags(load: &Load, shape: Shape) -> Result {
    if shape.pattern == Pattern::Bandwidth {
        let sharing = load.sharing;
        require!(
            sharing != Some(Sharing::Thread),
            "--gin_rsm thread is for the latency benchmarks"
        );
        let is_whole = !load.aggregates || shape.threads.is_multiple_of(LANES);
        require!(is_whole, "--gin_ag needs -t to be a multiple of {LANES}");
    } else {
        let is_one = load.blocks.unwrap_or(1) == 1 && shape.groups() == 1;
        require!(is_one, "latency is measured with -c 1, and -t 1 or one --scope of threads");
        require!(!load.aggregates, "--gin_ag is for the bandwidth benchmarks");
        require!(!load.is_both_ways, "--gin_bd is for the bandwidth benchmarks");
    }
    let operation = shape.operation;
    require!(
        !shape.is_strong || operation.signals(),
        "--gin_strong_signal needs signals to be sent"
    );
    let uses_host = [load.local_memory, load.remote_memory].contains(&Some(Memory::Host));
    let is_plain = matches!(operation, Operation::Put | Operation::Get);
    require!(!uses_host || is_plain, "host memory is for plain puts and gets");
    let has_twin = matches!(operation, Operation::Put | Operation::PutSignal)
        && shape.pattern != Pattern::PingPong
        && !(load.is_both_ways || uses_host);
    require!(
        load.peer != Some(Rival::Nvshmem) || has_twin,
        "--peer nvshmem is for put and put_signal in one direction, in device memory"
    );
    Ok(())
}

/// The sizes, and that of the windows.
fn sizes(load: &Load) -> Result<(Vec<usize>, usize)> {
    let (least, most) = (load.minbytes.unwrap_or(4), load.maxbytes.unwrap_or(4 << 20));
    let (factor, step) = (load.factor.unwrap_or(2), load.step.unwrap_or(0));
    require!(0 < least && least <= most, "-b must be from 1 to -e, which is {most}, not {least}");
    for (flag, bytes) in [("-b", least), ("-e", most), ("-i", step)] {
        require!(bytes.is_multiple_of(4), "{flag} must be a multiple of 4, not {bytes}");
    }
    require!(step > 0 || factor > 1, "-f must be more than 1 unless -i is given");
    let next =
        |&size: &usize| if step > 0 { size.checked_add(step) } else { size.checked_mul(factor) };
    let sizes = std::iter::successors(Some(least), next).take_while(|&size| size <= most);
    let sizes: Vec<_> = sizes.take(MAX_SIZES + 1).collect();
    require!(sizes.len() <= MAX_SIZES, "there are more sizes than the limit of {MAX_SIZES}");
    Ok((sizes, most))
}
