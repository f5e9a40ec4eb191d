//! The flags of `comm`. Those with underscores are the ones of nccl-tests' GIN benchmarks.

use clap::ValueEnum;
use std::time::Duration;
use warpsmith::comm::{Group, Transport};
use warpsmith_harness::ranks::{Outputs, parse_duration};

const EXAMPLES: &str = "\
Without a launcher the ranks are threads of this process, so one GPU is enough.

Examples:
  warpsmith comm ginPutLatency_pingPong --gin_op put_signal -b 8 -e 64K
  warpsmith comm ginPutBW -c 16 -t 32 --transport proxy -e 4K
  mpirun -np 2 --bind-to none warpsmith comm verify";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A benchmark, with or without `_perf`, or a check
    #[arg(ignore_case = true)]
    pub name: Name,
    #[command(flatten)]
    pub load: Load,
    /// The transport [default: direct where that is possible]
    #[arg(long, ignore_case = true)]
    pub transport: Option<Way>,
    /// How long a wait may last [default: 30s; for lost_peer 2s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub deadline: Option<Duration>,
    /// How many threads `verify` takes as ranks [default: 2]
    #[arg(long, value_name = "N")]
    pub ranks: Option<usize>,
    /// cuda, or one device for all ranks such as cuda:1 [default: each rank of a machine takes the next]
    #[arg(long)]
    pub device: Option<String>,
    /// Run no kernel, but compile them for this compute capability; needs no GPU
    #[arg(long, value_name = "ARCH", value_parser = crate::compile::parse_architecture, conflicts_with = "device")]
    pub compile_only: Option<u32>,
    /// What payloads are generated from
    #[arg(long, default_value_t = 42)]
    pub seed: u64,
    #[command(flatten)]
    pub outputs: Outputs,
}

/// What a benchmark does. The defaults are applied later, so that a flag without use can be refused.
#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct Load {
    /// The least size, a multiple of 4; K, M and G are powers of 1024 [default: 4]
    #[arg(short = 'b', long, value_name = "SIZE", value_parser = parse_size)]
    pub minbytes: Option<usize>,
    /// The greatest size, and that of the windows [default: 4M]
    #[arg(short = 'e', long, value_name = "SIZE", value_parser = parse_size)]
    pub maxbytes: Option<usize>,
    /// The factor between sizes [default: 2]
    #[arg(short = 'f')]
    pub factor: Option<usize>,
    /// The step between sizes, in place of a factor unless it is 0
    #[arg(short = 'i', value_name = "SIZE", value_parser = parse_size)]
    pub step: Option<usize>,
    /// Iterations before each timed kernel [default: 50]
    #[arg(short = 'w', value_name = "N")]
    pub warm_up: Option<u32>,
    /// Iterations in a timed kernel [default: 500]; for `ordering`, messages
    #[arg(short = 'n', long, value_name = "N")]
    pub iters: Option<u32>,
    /// Blocks, each with its own context [default: 1]
    #[arg(short = 'c', long = "num_ctas", value_name = "N")]
    pub blocks: Option<u32>,
    /// Threads in a block [default: 1]
    #[arg(short = 't', long = "num_threads", value_name = "N")]
    pub threads: Option<u32>,
    /// What the put benchmarks do [default: put]
    #[arg(long = "gin_op", value_name = "OP", ignore_case = true)]
    pub operation: Option<Operation>,
    /// Who shares a context [default: gpu]; it changes nothing here
    #[arg(long = "gin_rsm", value_name = "MODE", ignore_case = true)]
    pub sharing: Option<Sharing>,
    /// The requests that a proxy's ring holds, rounded up to a power of two [default: 1024]
    #[arg(long = "gin_tx_depth", value_name = "N")]
    pub depth: Option<u32>,
    /// Flush after each half of a ring, and do not wait for room in it
    #[arg(long = "gin_skip_credit_check")]
    pub skips_credit_check: bool,
    /// Send strong signals, not weak ones
    #[arg(long = "gin_strong_signal")]
    pub is_strong: bool,
    /// Aggregate requests; it changes nothing here, as there is no doorbell to spare
    #[arg(long = "gin_ag")]
    pub aggregates: bool,
    /// Both ranks send, and their rates are summed
    #[arg(long = "gin_bd")]
    pub is_both_ways: bool,
    /// The memory of a put's source or a get's target [default: device]
    #[arg(long = "local_mem_type", value_name = "TYPE", ignore_case = true)]
    pub local_memory: Option<Memory>,
    /// The memory of a put's target or a get's source [default: device]
    #[arg(long = "remote_mem_type", value_name = "TYPE", ignore_case = true)]
    pub remote_memory: Option<Memory>,
    /// Who issues one operation together [default: thread]
    #[arg(long, ignore_case = true)]
    pub scope: Option<Scope>,
    /// Order accesses for the whole system, as between GPUs, even on one
    #[arg(long)]
    pub system_scope: bool,
    /// What to time beside it [default: host]
    #[arg(long, ignore_case = true)]
    pub peer: Option<Rival>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Name {
    #[value(name = "ginPutLatency_ping", alias = "ginPutLatency_ping_perf")]
    PutPing,
    #[value(name = "ginGetLatency_ping", alias = "ginGetLatency_ping_perf")]
    GetPing,
    #[value(name = "ginSignalLatency_ping", alias = "ginSignalLatency_ping_perf")]
    SignalPing,
    #[value(name = "ginPutLatency_pingPong", alias = "ginPutLatency_pingPong_perf")]
    PutPingPong,
    #[value(name = "ginSignalLatency_pingPong", alias = "ginSignalLatency_pingPong_perf")]
    SignalPingPong,
    #[value(name = "ginPutBW", alias = "ginPutBW_perf")]
    PutBandwidth,
    #[value(name = "ginGetBW", alias = "ginGetBW_perf")]
    GetBandwidth,
    #[value(name = "ginSignalBW", alias = "ginSignalBW_perf")]
    SignalBandwidth,
    /// The cases that have a speed target
    Scoreboard,
    /// Every call, at every scope, on both transports
    Verify,
    /// Millions of puts, each followed by a signal; no payload may be stale
    Ordering,
    /// One rank dies, and the other's kernel must end with an error
    LostPeer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Operation {
    Put,
    PutSignal,
    PutCounter,
    #[value(skip)]
    Get,
    #[value(skip)]
    Signal,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Sharing {
    Thread,
    Cta,
    Gpu,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Memory {
    Device,
    Host,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Scope {
    Thread,
    Warp,
    Block,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Way {
    Direct,
    Proxy,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Rival {
    /// The kernel ends, and the host moves the bytes
    Host,
    /// NVSHMEM, putting to itself
    Nvshmem,
    None,
}

impl From<Scope> for Group {
    fn from(scope: Scope) -> Self {
        [Self::Thread, Self::Warp, Self::Block][scope as usize]
    }
}

impl From<Way> for Transport {
    fn from(way: Way) -> Self {
        [Self::Direct, Self::Proxy][way as usize]
    }
}

fn parse_size(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().to_uppercase();
    let units = [("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("", 1)];
    let size = units.iter().find_map(|&(unit, scale)| {
        text.strip_suffix(unit)?.parse::<usize>().ok()?.checked_mul(scale)
    });
    size.ok_or("write a number of bytes, such as 64, 4K, 4M or 1G")
}
