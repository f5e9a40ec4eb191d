//! The flags of `jacobi`. The two short ones and all defaults are jacobi-hip's.

use std::path::PathBuf;
use warpsmith::ElementType;
use warpsmith::comm::Transport;
use warpsmith::jacobi::{self, Options};
use warpsmith_harness::parse_count;

const EXAMPLES: &str = "\
It solves -Δu = f on a square of side 1. Without --boundary and --rhs, that is jacobi-hip's problem;
with one of them, the other is 0. Under mpirun each process is a rank, and else each is a thread.

Examples:
  warpsmith jacobi -g 1 1
  warpsmith jacobi -g 2 2 -m 128 --heat-map u.png --trace timeline.json
  warpsmith jacobi --rhs f.npy --iterations 1M --tolerance 1e-9 -o u.npy
  mpirun -np 2 --bind-to none warpsmith jacobi -g 2 1 --halo device";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The ranks across, and up [default: 1]
    #[arg(short = 'g', long = "topology", num_args = 1..=2, value_names = ["GX", "GY"], value_parser = count, action = clap::ArgAction::Set)]
    topology: Vec<usize>,
    /// Each rank's unknowns across, and up if not as many [default: 4096, or as the files have]
    #[arg(short = 'm', long = "mesh", num_args = 1..=2, value_names = ["NX", "NY"], value_parser = count, action = clap::ArgAction::Set)]
    mesh: Vec<usize>,
    /// The most iterations
    #[arg(long, value_parser = count, default_value_t = Options::default().iterations)]
    iterations: usize,
    /// Stop at a residual of at most this [default: 1e-5]
    #[arg(long, allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// f32 or f64 [default: f64]
    #[arg(long = "type", value_name = "TYPE")]
    pub element: Option<ElementType>,
    /// How the iterations are made
    #[arg(long, default_value = "fused", ignore_case = true)]
    pub method: Method,
    /// Who carries the halos
    #[arg(long, default_value = "mpi", ignore_case = true)]
    pub halo: Halo,
    /// An array of Y+2 rows of X+2: its frame is the boundary, and the rest is where u starts
    #[arg(long, value_name = "FILE.npy")]
    pub boundary: Option<PathBuf>,
    /// f, as an array of Y rows of X
    #[arg(long, value_name = "FILE.npy")]
    pub rhs: Option<PathBuf>,
    /// Write u, as an array of Y rows of X
    #[arg(short, long, value_name = "FILE.npy")]
    pub output: Option<PathBuf>,
    /// Write a picture of u
    #[arg(long, value_name = "FILE.png")]
    pub heat_map: Option<PathBuf>,
    /// Write a result file, with every iteration's residual
    #[arg(long, value_name = "FILE")]
    pub json_out: Option<PathBuf>,
    /// cuda, vulkan, or one device such as cuda:1 [default: a machine's ranks take its GPUs in turn]
    #[arg(long)]
    pub device: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Method {
    /// Several in each pass through memory
    Fused,
    /// Three passes for each, as jacobi-hip does
    #[value(alias = "baseline")]
    Plain,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Halo {
    /// The hosts: by MPI between processes
    #[value(alias = "host")]
    Mpi,
    /// Kernels, directly where they can; it needs CUDA
    Device,
    /// Kernels, always through the proxy
    Proxy,
}

fn count(text: &str) -> Result<usize, String> {
    parse_count(text).map(|count| count as usize)
}

impl Arguments {
    pub fn topology(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.topology.get(axis).copied().unwrap_or(1))
    }

    pub fn mesh(&self) -> Option<[usize; 2]> {
        Some([*self.mesh.first()?, *self.mesh.last()?])
    }

    pub fn options(&self) -> Options {
        Options {
            iterations: self.iterations,
            tolerance: self.tolerance.unwrap_or(Options::default().tolerance),
            method: match self.method {
                Method::Fused => jacobi::Method::Fused,
                Method::Plain => jacobi::Method::Plain,
            },
            halo: match self.halo {
                Halo::Mpi => jacobi::Halo::Host,
                Halo::Device => jacobi::Halo::Device(None),
                Halo::Proxy => jacobi::Halo::Device(Some(Transport::Proxy)),
            },
            times_overlap: true,
        }
    }
}
