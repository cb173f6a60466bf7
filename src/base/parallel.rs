//! Runs blocking requests side by side.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use super::error::Result;

/// Enough to hide the network's delay, and below the 10 unfinished logins that sshd takes by default.
const AT_ONCE: usize = 8;

/// `work` of each item, in the order of the items. It starts no thread for fewer than two.
pub fn map<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let items: Vec<I> = items.into_iter().collect();
    let threads = items.len().min(AT_ONCE);
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().expect("taking an item does not panic").next();
    let drain = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut done = thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
        let mut done = drain();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// As [`map`], giving the first failure in the order of the items. No item is started after one has failed.
pub fn try_map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let has_failed = AtomicBool::new(false);
    let attempt = |item| {
        (!has_failed.load(Ordering::SeqCst))
            .then(|| work(item).inspect_err(|_| has_failed.store(true, Ordering::SeqCst)))
    };
    map(items, attempt).into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;
    use crate::base::error::Error;

    #[test]
    fn a_dead_server_is_not_asked_for_every_item() {
        let asked = AtomicUsize::new(0);
        let ask = |_| Err::<(), _>(Error::other(asked.fetch_add(1, Ordering::SeqCst).to_string()));
        assert!(try_map(0..100, ask).is_err());
        assert!(asked.into_inner() <= AT_ONCE);
    }
}
