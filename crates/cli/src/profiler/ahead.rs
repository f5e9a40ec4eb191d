//! Preparing the next items on other threads while one is in use.

use std::collections::VecDeque;
use std::thread::{Scope, ScopedJoinHandle};

/// `items.map(prepare)`, in order. The first has the machine to itself, so that it comes soon.
pub fn map_ahead<'scope, T: Send + 'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    items: impl Iterator<Item = T>,
    prepare: &'scope (impl Fn(T) -> R + Sync),
) -> impl Iterator<Item = R> {
    // The other half is left to the references.
    let most = rayon::current_num_threads().div_ceil(2);
    let mut started = items.map(move |item| scope.spawn(move || prepare(item)));
    let mut running = VecDeque::<ScopedJoinHandle<R>>::new();
    std::iter::from_fn(move || {
        let next = running.pop_front().or_else(|| started.next())?.join();
        running.extend(started.by_ref().take(most - running.len()));
        Some(next.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
