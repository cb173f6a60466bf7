//! Runs blocking requests in parallel.

use std::{
    io,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use super::{
    cancel::CancellationToken,
    error::{Error, Result},
};

/// This is enough to hide the network's latency. It is below the 10 unfinished logins that sshd allows by default.
const MAX_THREADS: usize = 8;

/// Applies `work` to each item, and returns the results in the order of the items.
///
/// The calling thread works too, so a single item starts no thread. The others inherit its cancellation token.
pub fn map<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let items: Vec<I> = items.into_iter().collect();
    let threads = items.len().min(MAX_THREADS);
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().expect("taking an item does not panic").next();
    let work_until_empty = || {
        let mut results = Vec::new();
        while let Some((index, item)) = next() {
            results.push((index, work(item)));
        }
        results
    };
    let token = CancellationToken::current();
    let mut results = thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 1..threads {
            // If the system allows no more threads, those that exist do all the work.
            if let Ok(worker) = thread::Builder::new().spawn_scoped(scope, || token.scope(work_until_empty)) {
                workers.push(worker);
            }
        }
        let mut results = work_until_empty();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Like [`map`], but returns the first failure in the order of the items. No item starts after one has failed.
pub fn try_map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let has_failed = AtomicBool::new(false);
    let attempt = |item| {
        if has_failed.load(Ordering::SeqCst) {
            return None;
        }
        let result = work(item);
        if result.is_err() {
            has_failed.store(true, Ordering::SeqCst);
        }
        Some(result)
    };
    map(items, attempt).into_iter().flatten().collect()
}

/// Runs `aside` on another thread while this one runs `work`.
pub fn join<A: Send, T>(aside: impl Fn() -> A + Sync, work: impl FnOnce() -> T) -> (A, T) {
    let token = CancellationToken::current();
    thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, || token.scope(&aside));
        let result = work();
        match worker {
            Ok(worker) => (
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                result,
            ),
            Err(_) => (aside(), result),
        }
    })
}

/// The error for a thread that the system did not start.
pub fn cannot_spawn(cause: io::Error) -> Error {
    Error::other(format!("cannot start a thread: {cause}")).help(super::process_limits::THREADS_HELP)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn a_dead_server_is_not_asked_for_every_item() {
        let asked = AtomicUsize::new(0);
        let ask = |_| Err::<(), _>(Error::other(asked.fetch_add(1, Ordering::SeqCst).to_string()));
        assert!(try_map(0..100, ask).is_err());
        assert!(asked.into_inner() <= MAX_THREADS);
    }
}
