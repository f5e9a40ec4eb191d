//! Stream capture: keeping memory alive for graphs, ours and callers'.

use super::{Stream, checked, driver, library::library};
use crate::{RawBuffer, Result};
use cudarc::driver::sys::{self, CUstreamCaptureStatus};
use parking_lot::Mutex;
use std::{ffi::c_void, ptr::null_mut};

/// The capture that a stream is in.
pub(crate) struct Capture {
    pub id: u64,
    graph: sys::CUgraph,
}

/// Owners of memory that could not be freed when they ended.
static GRAVEYARD: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());

pub(super) fn free_later(owner: impl Send + 'static) {
    GRAVEYARD.lock().push(Box::new(owner));
}

pub(super) fn free_what_dead_graphs_held() {
    // Taken out first, as dropping may bury something again.
    let buried = std::mem::take(&mut *GRAVEYARD.lock());
    drop(buried);
}

pub(super) fn current(stream: sys::CUstream) -> Result<Option<Capture>> {
    let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    let (mut id, mut graph) = (0, null_mut());
    let ask = library()?.capture_info;
    // SAFETY: the stream is alive, the targets outlive the call, and the last two may be null.
    let answer = unsafe { ask(stream, &mut status, &mut id, &mut graph, null_mut(), null_mut()) };
    checked("cuStreamGetCaptureInfo", answer)?;
    Ok((status == CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE)
        .then_some(Capture { id, graph }))
}

impl Capture {
    /// Ties the buffers' lives to the graph, its clones and its executables.
    pub(super) fn keep_alive(&self, buffers: &[&RawBuffer]) -> Result {
        /// The driver calls this on its own thread, where driver calls are forbidden.
        unsafe extern "C" fn release(held: *mut c_void) {
            // SAFETY: this is the box leaked below, and the driver calls this once.
            free_later(unsafe { Box::from_raw(held.cast::<Vec<RawBuffer>>()) });
        }
        let held: Box<Vec<RawBuffer>> =
            Box::new(buffers.iter().map(|&buffer| buffer.clone()).collect());
        let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let hand_over = sys::CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE as u32;
        let mut object = null_mut();
        // SAFETY: the object's one reference moves to the graph, which is being captured, so alive.
        unsafe {
            driver!(cuUserObjectCreate(
                &mut object,
                Box::into_raw(held).cast(),
                Some(release),
                1,
                no_sync
            ))?;
            driver!(cuGraphRetainUserObject(self.graph, object, 1, hand_over))
        }
    }
}

/// A graph, ready to launch.
pub(crate) struct Executable(sys::CUgraphExec);

// SAFETY: graph objects may move between threads; they may not be shared, hence no `Sync`.
unsafe impl Send for Executable {}

/// A capture that ends even if the recorded calls panic.
struct Recording<'a>(&'a Stream);

impl Recording<'_> {
    fn instantiate(self) -> Result<Executable> {
        let stream = std::mem::ManuallyDrop::new(self).0;
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: this thread began the capture. The executable needs the graph no longer.
        unsafe {
            driver!(cuStreamEndCapture(stream.raw(), &mut graph))?;
            let made = driver!(cuGraphInstantiateWithFlags(&mut executable, graph, 0));
            driver!(cuGraphDestroy(graph)).and(made).map(|()| Executable(executable))
        }
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        let _ = Self(self.0).instantiate();
    }
}

impl Executable {
    pub fn record(stream: &Stream, calls: impl FnOnce() -> Result) -> Result<Self> {
        let _entered = stream.context.enter()?;
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive.
        unsafe { driver!(cuStreamBeginCapture_v2(stream.raw(), mode)) }?;
        let recording = Recording(stream);
        calls()?;
        recording.instantiate()
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        let _entered = stream.context.enter()?;
        // SAFETY: both are alive, and the graph keeps its memory.
        unsafe { driver!(cuGraphLaunch(self.0, stream.raw())) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: destroyed once; the driver lets launches in flight finish.
        let _ = unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}
