//! Chooses what `gc` removes, here or on a remote: the least recently used first, and never what a kept item needs.

use std::{
    cmp::Reverse,
    collections::HashMap,
    time::{Duration, SystemTime},
};

#[derive(Clone, Copy, Debug)]
pub struct GcLimits {
    pub size: Option<u64>,
    pub age: Option<Duration>,
}

#[derive(Debug)]
pub struct Item<T> {
    pub name: String,
    pub size: u64,
    pub used: SystemTime,
    /// The names of other items.
    pub needs: Vec<String>,
    pub pinned: bool,
    pub what: T,
}

/// What a `gc` removed, or would remove.
#[derive(Debug, Default)]
pub struct Collected {
    pub removed: Vec<Removed>,
    pub kept_size: u64,
}

#[derive(Debug, serde::Serialize)]
pub struct Removed {
    /// `prefix`; `log`, with its build directory; `unfinished`; `source`; or `ccache`.
    pub kind: &'static str,
    pub name: String,
    pub bytes: u64,
}

impl GcLimits {
    /// The items to remove, each before those that it needs, and the size of the rest.
    pub fn evict<T>(self, mut items: Vec<Item<T>>) -> (Vec<Item<T>>, u64) {
        items.sort_by_key(|item| Reverse((item.pinned, item.used)));
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            by_name.entry(&item.name).or_default().push(index);
        }
        // Most wanted first. An item comes after all that it needs, and they are wanted as much as it is.
        let (mut order, mut seen) = (Vec::new(), vec![false; items.len()]);
        for (first, wanted) in items.iter().enumerate() {
            let mut pending = vec![(first, false)];
            while let Some((index, is_expanded)) = pending.pop() {
                if is_expanded {
                    order.push((index, wanted.pinned, wanted.used));
                } else if !std::mem::replace(&mut seen[index], true) {
                    pending.push((index, true));
                    let needs = items[index].needs.iter().filter_map(|name| by_name.get(name.as_str()));
                    pending.extend(needs.flatten().map(|index| (*index, false)));
                }
            }
        }
        let mut total = items.iter().fold(0_u64, |total, item| total.saturating_add(item.size));
        let mut items: Vec<Option<Item<T>>> = items.into_iter().map(Some).collect();
        let mut evicted = Vec::new();
        for (index, pinned, used) in order.into_iter().rev() {
            let is_old = self.age.is_some_and(|age| used.elapsed().unwrap_or_default() >= age);
            if pinned || !(is_old || self.size.is_some_and(|size| total > size)) {
                break;
            }
            let item = items[index].take().expect("each item is in the order once");
            total = total.saturating_sub(item.size);
            evicted.push(item);
        }
        (evicted, total)
    }
}
