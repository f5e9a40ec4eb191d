//! The two things that timing needs: events, and a way to hold the stream.

use super::{Context, Stream, checked, driver, library::library};
use crate::Result;
use cudarc::driver::sys;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{ptr::null_mut, time::Duration};

pub(crate) struct Event(sys::CUevent, &'static Context);

// SAFETY: the driver API is thread-safe, and events are not tied to a thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub fn record(stream: &Stream) -> Result<Self> {
        let _entered = stream.context.enter()?;
        let mut handle = null_mut();
        // SAFETY: `handle` outlives the call.
        unsafe { driver!(cuEventCreate(&mut handle, 0)) }?;
        let event = Self(handle, stream.context);
        // SAFETY: both are alive and of one context.
        unsafe { driver!(cuEventRecord(handle, stream.raw())) }.map(|()| event)
    }

    /// Waits for this event.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let (_entered, mut milliseconds) = (self.1.enter()?, 0.0);
        // SAFETY: both events were recorded, `start` first, and the target outlives the call.
        unsafe {
            driver!(cuEventSynchronize(self.0))?;
            checked(
                "cuEventElapsedTime",
                (library()?.elapsed_time)(&mut milliseconds, start.0, self.0),
            )?;
        }
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _entered = self.1.enter();
        // SAFETY: destroyed once; the driver defers this while the event is pending.
        let _ = unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

/// A word of host memory that a kernel can poll: zero until this is dropped.
pub(crate) struct Gate<'a>(&'a AtomicU32);

impl<'a> Gate<'a> {
    pub fn closed(stream: &'a Stream) -> Self {
        let word = std::ptr::with_exposed_provenance_mut(stream.gate.pointer as usize);
        // SAFETY: the word is aligned, lives as long as the stream, and is only accessed atomically.
        let word = unsafe { AtomicU32::from_ptr(word) };
        word.store(0, Ordering::SeqCst);
        Self(word)
    }

    pub fn address(&self) -> u64 {
        self.0.as_ptr().addr() as u64
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        self.0.store(1, Ordering::SeqCst);
    }
}
