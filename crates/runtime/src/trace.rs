//! Named ranges for profilers, and a timeline of those ranges and of all kernels.
//!
//! Ranges always go to NVTX, and to roctx where that is installed. The timeline is kept only between
//! [`start`] and [`stop`]; else a launch pays for one load of a flag.
//!
//! ```
//! use warpsmith_runtime::trace;
//!
//! trace::start();
//! drop(trace::range("set-up"));
//! let spans = trace::stop().unwrap();
//! assert_eq!(spans[0].name, "set-up");
//! assert!(trace::to_json(&spans).contains("traceEvents"));
//! ```

use crate::backend::Backend;
use crate::backend::cuda::{Event, Stream};
use crate::{Device, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, c_char, c_int};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

/// What a process records at most. Later spans are left out.
pub const MAX_SPANS: usize = 500_000;

static IS_ON: AtomicBool = AtomicBool::new(false);
static TIMELINE: Mutex<Timeline> = Mutex::new(Timeline::new());

thread_local!(static RANK: Cell<usize> = const { Cell::new(0) });

/// A range on the host, or a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The range's or the kernel's name.
    pub name: String,
    /// The rank whose thread made it.
    pub rank: usize,
    /// For a kernel, a number that tells its stream from the rank's others.
    pub stream: Option<usize>,
    /// In nanoseconds since 1970, so that those of several processes line up.
    pub start: u64,
    /// In nanoseconds.
    pub duration: u64,
}

struct Timeline {
    /// With its events, if the times are still to be read from those.
    spans: Vec<(Span, Option<[Arc<Event>; 3]>)>,
    /// For each GPU, an event and the host's time at it.
    origins: BTreeMap<usize, (Arc<Event>, u64)>,
}

impl Timeline {
    const fn new() -> Self {
        Self { spans: Vec::new(), origins: BTreeMap::new() }
    }
}

/// Starts the timeline. On devices other than CUDA's, each launch then waits for its kernel.
pub fn start() {
    IS_ON.store(true, Ordering::Relaxed);
}

/// Whether the timeline is being kept.
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Ends the timeline, waits for its kernels, and gives it; nothing if it was not on.
pub fn stop() -> Option<Vec<Span>> {
    let timeline = std::mem::replace(&mut *TIMELINE.lock(), Timeline::new());
    // The driver gives an interval as an `f32`, so each kernel is timed from the last on its stream.
    let mut latest = BTreeMap::new();
    let timed = timeline.spans.into_iter().filter_map(|(mut span, events)| {
        if let Some([origin, start, end]) = events {
            let track = latest.entry((Arc::as_ptr(&origin), span.stream));
            let (earlier, time) = track.or_insert((origin, span.start));
            span.start = *time + start.since(earlier).ok()?.as_nanos() as u64;
            span.duration = end.since(&start).ok()?.as_nanos() as u64;
            (*earlier, *time) = (start, span.start);
        }
        Some(span)
    });
    IS_ON.swap(false, Ordering::Relaxed).then(|| timed.collect())
}

/// Adds the spans of another process.
pub fn add(spans: Vec<Span>) {
    TIMELINE.lock().spans.extend(spans.into_iter().map(|span| (span, None)));
}

/// Says which rank this thread is, if not 0.
pub fn set_rank(rank: usize) {
    RANK.set(rank);
}

/// The Trace Event Format, which Perfetto opens: a process for each rank, with a track for its host
/// and one for each of its streams.
pub fn to_json(spans: &[Span]) -> String {
    let tracks = BTreeSet::from_iter(spans.iter().map(|span| (span.rank, span.stream)));
    let numbers = BTreeMap::from_iter(tracks.into_iter().zip(1..));
    let names = numbers.iter().flat_map(|(&(rank, stream), number)| {
        let track = if stream.is_some() { "kernels" } else { "host" };
        [("process_name", format!("rank {rank}")), ("thread_name", track.into())].map(|(what, name)| {
            json!({"ph": "M", "name": what, "pid": rank + 1, "tid": number, "args": {"name": name}})
        })
    });
    let first = spans.iter().map(|span| span.start).min().unwrap_or(0);
    let events = spans.iter().map(|span| {
        let (start, duration) = ((span.start - first) as f64 / 1e3, span.duration as f64 / 1e3);
        let (pid, tid) = (span.rank + 1, numbers[&(span.rank, span.stream)]);
        json!({"ph": "X", "name": span.name, "pid": pid, "tid": tid, "ts": start, "dur": duration})
    });
    json!({"traceEvents": Vec::from_iter(names.chain(events))}).to_string()
}

/// Ends its range when it is dropped.
#[must_use = "the range ends when this is dropped"]
pub struct Range {
    name: &'static str,
    start: Option<u64>,
    /// Profilers keep a stack for each thread.
    thread: PhantomData<*const ()>,
}

/// Starts a range of this thread. The name holds no NUL.
pub fn range(name: &'static str) -> Range {
    nvtx::range_push!("{name}");
    if let Some((push, _)) = *ROCTX {
        // SAFETY: the string outlives the call, which copies it.
        unsafe { push(CString::new(name).unwrap_or_default().as_ptr()) };
    }
    Range { name, start: is_on().then(now), thread: PhantomData }
}

impl Drop for Range {
    fn drop(&mut self) {
        self.start.into_iter().for_each(|start| record(self.name, None, start, None));
        if let Some((_, pop)) = *ROCTX {
            // SAFETY: it takes nothing.
            unsafe { pop() };
        }
        nvtx::range_pop!();
    }
}

type Roctx = (unsafe extern "C" fn(*const c_char) -> c_int, unsafe extern "C" fn() -> c_int);

static ROCTX: LazyLock<Option<Roctx>> = LazyLock::new(|| {
    // SAFETY: the signatures are those of roctx.h, and the library is never unloaded.
    ["librocprofiler-sdk-roctx.so", "libroctx64.so"].into_iter().find_map(|name| unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(name).ok()?));
        Some((*library.get("roctxRangePushA").ok()?, *library.get("roctxRangePop").ok()?))
    })
});

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
}

fn record(name: &str, stream: Option<usize>, start: u64, events: Option<[Arc<Event>; 3]>) {
    let duration = now().saturating_sub(start);
    let span = Span { name: name.into(), rank: RANK.get(), stream, start, duration };
    let spans = &mut TIMELINE.lock().spans;
    if spans.len() < MAX_SPANS {
        spans.push((span, events));
    }
}

/// Unlocked while it waits: the stream may be waiting for a kernel that another thread is to launch.
fn set_origin(stream: &Stream) -> Result<(Arc<Event>, u64)> {
    stream.sync()?;
    let origin = (Arc::new(Event::record(stream)?), now());
    Ok(TIMELINE.lock().origins.entry(stream.context.ordinal).or_insert(origin).clone())
}

impl Device {
    /// Makes the `launch` of a kernel, and puts it on the timeline.
    pub(crate) fn trace_launch(&self, name: &str, launch: impl FnOnce() -> Result) -> Result {
        let number = Some(Arc::as_ptr(&self.queue).addr());
        match self.backend() {
            Backend::Cuda(stream) if stream.capture()?.is_none() => {
                let known = TIMELINE.lock().origins.get(&stream.context.ordinal).cloned();
                let (origin, time) = known.map_or_else(|| set_origin(stream), Ok)?;
                let start = Event::record(stream)?;
                launch()?;
                record(
                    name,
                    number,
                    time,
                    Some([origin, start.into(), Event::record(stream)?.into()]),
                );
            }
            Backend::Portable(client) => {
                let start = client.sync().map(|()| now())?;
                launch().and_then(|()| client.sync())?;
                record(name, number, start, None);
            }
            _ => launch()?,
        }
        Ok(())
    }
}
