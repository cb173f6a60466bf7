//! One line for each running package. A log gets plain lines in their place.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// How often a log is told of a percentage.
const LOG_INTERVAL: Duration = Duration::from_secs(20);

pub struct Lines {
    /// None when the output is a log.
    screen: Option<MultiProgress>,
    tasks: Mutex<HashMap<String, Task>>,
}

struct Task {
    phase: String,
    last_logged: Instant,
    bar: Option<ProgressBar>,
}

impl Lines {
    pub fn new(live: bool) -> Self {
        Self { screen: live.then(MultiProgress::new), tasks: Mutex::default() }
    }

    fn tasks(&self) -> MutexGuard<'_, HashMap<String, Task>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether a plain line should say so.
    pub fn enter(&self, name: &str, phase: &str) -> bool {
        let new_bar = |screen: &MultiProgress| {
            let style = ProgressStyle::with_template("{spinner:>12.cyan} {prefix:<24} {msg:<16} {elapsed}")
                .expect("it is valid");
            let bar = screen.add(ProgressBar::no_length().with_style(style).with_prefix(name.to_owned()));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        };
        let mut tasks = self.tasks();
        let new_task =
            || Task { phase: String::new(), last_logged: Instant::now(), bar: self.screen.as_ref().map(new_bar) };
        let task = tasks.entry(name.to_owned()).or_insert_with(new_task);
        let is_new = std::mem::replace(&mut task.phase, phase.to_owned()) != phase;
        task.last_logged = Instant::now();
        task.bar.iter().for_each(|bar| bar.set_message(phase.to_owned()));
        is_new && task.bar.is_none()
    }

    /// Returns the phase, if a plain line is due.
    pub fn advance(&self, name: &str, percent: u8) -> Option<String> {
        let mut tasks = self.tasks();
        let task = tasks.get_mut(name)?;
        if let Some(bar) = &task.bar {
            bar.set_message(format!("{} {percent}%", task.phase));
            return None;
        }
        (task.last_logged.elapsed() >= LOG_INTERVAL).then(|| {
            task.last_logged = Instant::now();
            task.phase.clone()
        })
    }

    pub fn end(&self, name: &str) {
        self.tasks().remove(name).and_then(|task| task.bar).iter().for_each(ProgressBar::finish_and_clear);
    }

    pub fn clear(&self) {
        self.tasks().drain().filter_map(|(_, task)| task.bar).for_each(|bar| bar.finish_and_clear());
    }

    /// Takes the lines off the screen while something else is written.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.screen {
            Some(screen) => screen.suspend(write),
            None => write(),
        }
    }
}
