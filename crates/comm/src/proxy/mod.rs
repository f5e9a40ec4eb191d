//! The host thread that carries out what kernels post to their rings.

mod control;
mod message;
pub(crate) mod ring;
mod service;
#[cfg(test)]
mod tests;
mod windows;

pub(crate) use control::Control;

use crate::World;
use crate::backoff::Backoff;
use parking_lot::RwLock;
use service::Service;
#[cfg(test)]
use std::sync::atomic::fence;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;
use warpsmith_runtime::{Device, Error, RawBuffer, Result};
use windows::Windows;

pub(crate) struct Proxy {
    shared: Arc<Shared>,
    windows: Arc<RwLock<Vec<RawBuffer>>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    must_stop: AtomicBool,
    fences_wanted: AtomicU64,
    fences_passed: AtomicU64,
    /// The turns in which there was something to do.
    progress: AtomicU64,
    failure: OnceLock<Error>,
}

impl Proxy {
    /// Collective.
    pub fn start(world: &World, device: &Device, control: Arc<Control>) -> Result<Self> {
        let line = world.open_line();
        let (shared, windows) = (Arc::new(Shared::default()), Windows::new(device)?);
        let (theirs, registered) = (shared.clone(), windows.registered.clone());
        let serve = move || {
            let mut service = Service::new(control.clone(), windows, line);
            if let Err(error) = theirs.serve(&mut service) {
                theirs.failure.get_or_init(|| error);
                control.break_down();
            }
            // Freeing its pinned memory waits for all kernels, so it is put off until the rank ends.
            while !theirs.must_stop.load(Ordering::Relaxed) {
                std::thread::park();
            }
        };
        let thread = std::thread::Builder::new().name("proxy".into()).spawn(serve);
        let thread =
            thread.map_err(|why| Error::Unavailable(format!("cannot start a proxy: {why}")))?;
        Ok(Self { shared, windows: registered, thread: Some(thread) })
    }

    /// Makes these bytes the window with the next number.
    pub fn register(&self, bytes: RawBuffer) {
        self.windows.write().push(bytes);
    }

    /// Why it has stopped working, if it has.
    pub fn check(&self) -> Result {
        self.shared.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Collective: waits until all that any rank has posted for this one has landed. The rank's
    /// kernels have ended.
    pub fn settle(&self, deadline: Duration) -> Result {
        let wanted = self.shared.fences_wanted.fetch_add(1, Ordering::Release) + 1;
        let (mut backoff, mut progress) = (Backoff::default(), 0);
        while self.shared.fences_passed.load(Ordering::Acquire) < wanted {
            self.check()?;
            let now = self.shared.progress.load(Ordering::Relaxed);
            if std::mem::replace(&mut progress, now) != now {
                backoff = Backoff::default();
            }
            if backoff.pause() > deadline {
                return Err(Error::Unavailable(format!(
                    "a rank did not reach the barrier within the deadline of {deadline:?}"
                )));
            }
        }
        Ok(())
    }
}

impl Shared {
    fn serve(&self, service: &mut Service) -> Result {
        let (mut backoff, mut fences_sent) = (Backoff::default(), 0);
        while !self.must_stop.load(Ordering::Relaxed) {
            if fences_sent < self.fences_wanted.load(Ordering::Acquire) && service.try_fence() {
                fences_sent += 1;
            }
            if service.turn()? {
                self.fences_passed.store(service.fences(), Ordering::Release);
                self.progress.fetch_add(1, Ordering::Relaxed);
                backoff = Backoff::default();
            } else {
                backoff.pause();
            }
        }
        Ok(())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.must_stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // A panic there has been printed, and has shown as a deadline that passed.
            let _ = thread.join();
        }
    }
}
