//! What one rank has for a whole run. Rank 0 reports.

use super::flags::Arguments;
use std::time::Duration;
use warpsmith::comm::{Communicator, Options, Transport, World};
use warpsmith::{CacheState, Device, DeviceKind, Result};
use warpsmith_harness::ranks::Recording;
use warpsmith_harness::record::{Context, Row, Status};
use warpsmith_harness::{Exit, Value};

/// How long a rank waits for one that compiles a peer or runs a long kernel alone. A rank that fails
/// says so at once, and a launcher ends all processes when one dies.
const PATIENCE: Duration = Duration::from_secs(3600);

pub struct Session {
    pub world: World,
    pub device: Device,
    pub seed: u64,
    pub recording: Option<Recording>,
}

impl Session {
    pub fn open(world: &World, arguments: &Arguments) -> Result<Self> {
        let device = match arguments.compile_only {
            Some(architecture) => Device::offline(architecture),
            None => Device::for_local_rank(arguments.device.as_deref(), world.local_rank()),
        };
        let device = world.agree(device.and_then(|device| {
            device.side_by_side_streams()?;
            // Timing has a kernel of its own, which must not be loaded while another rank's waits.
            device.time_calls(0, CacheState::Hot, |_| Ok(()))?;
            Ok(device)
        }))?;
        let context = || Context { hot: true, ..Context::of(device.info(), arguments.seed) };
        let recording = (world.rank() == 0).then(|| arguments.outputs.record(context()));
        let recording = world.agree(recording.transpose())?;
        let world = world.with_deadline(arguments.deadline.unwrap_or(World::DEADLINE));
        Ok(Self { world, device, seed: arguments.seed, recording })
    }

    pub fn connect(&self, options: Options) -> Result<Communicator> {
        Communicator::new(&self.world, &self.device, options)
    }

    pub fn patiently(&self) -> World {
        self.world.with_deadline(PATIENCE)
    }

    pub fn runs_kernels(&self) -> bool {
        self.device.info().kind != DeviceKind::Offline
    }

    pub fn say(&self, line: impl std::fmt::Display) {
        if self.recording.is_some() {
            crate::say(line);
        }
    }

    /// Collective: a row that is wrong if any rank found a `fault`.
    pub fn judge(&self, op: &str, axes: Vec<(&str, Value)>, fault: Option<String>) -> Result<Row> {
        let faults = self.world.all_gather(&fault)?.into_iter().enumerate();
        let fault =
            faults.filter_map(|(rank, fault)| Some(format!("rank {rank}: {}", fault?))).next();
        Ok(self.row(op, axes, fault))
    }

    pub fn row(&self, op: &str, axes: Vec<(&str, Value)>, fault: Option<String>) -> Row {
        let mut row = Row { op: op.into(), axes: axes.into_iter().collect(), ..Row::default() };
        if self.runs_kernels() {
            row.status = if fault.is_some() { Status::Wrong } else { Status::Passed };
            let command = self.recording.as_ref().map(|it| it.results.context.command.clone());
            (row.repeat, row.message) = (command.filter(|_| fault.is_some()), fault);
        }
        row
    }

    pub fn record(&mut self, row: Row) -> Result {
        self.recording.as_mut().map_or(Ok(()), |recording| recording.add(row))
    }

    pub fn finish(self, prints_table: bool) -> Result<Exit> {
        let Some(recording) = self.recording else {
            return Ok(Exit::Fine);
        };
        if prints_table {
            recording.print_table();
        }
        recording.finish()
    }
}

/// How the next rank is reached, and what the ranks are.
pub fn route_axes(communicator: &Communicator) -> [(&'static str, Value); 2] {
    let world = communicator.world();
    let is_direct =
        communicator.transport((world.rank() + 1) % world.ranks()) == Some(Transport::Direct);
    let ranks = match (world.has_processes(), communicator.shares_gpu_with_a_process()) {
        (false, _) => "threads",
        (true, false) => "processes",
        (true, true) => "processes_on_one_gpu",
    };
    [("transport", if is_direct { "direct" } else { "proxy" }), ("ranks", ranks)]
        .map(|(axis, word)| (axis, Value::Word(word.into())))
}

/// The first place where the two differ, in words.
pub fn difference<T: PartialEq + std::fmt::Debug>(
    what: &str,
    found: &[T],
    expected: &[T],
) -> Option<String> {
    let index = found.iter().zip(expected).position(|(found, expected)| found != expected)?;
    Some(format!("{what}[{index}] is {:?}, not {:?}", found[index], expected[index]))
}
