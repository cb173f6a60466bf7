//! One live line on the terminal for each running package. If stderr is a log, the caller prints plain lines instead.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// The shortest time between two percentages of one task in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(20);

pub struct ProgressLines {
    /// This is `None` if stderr is a log.
    screen: Option<MultiProgress>,
    tasks: Mutex<HashMap<String, Task>>,
}

struct Task {
    phase: String,
    last_logged: Instant,
    bar: Option<ProgressBar>,
}

impl ProgressLines {
    pub fn new(is_terminal: bool) -> Self {
        Self {
            screen: is_terminal.then(MultiProgress::new),
            tasks: Mutex::default(),
        }
    }

    fn tasks(&self) -> MutexGuard<'_, HashMap<String, Task>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a phase. It returns whether the caller should print a plain line about it.
    pub fn enter(&self, name: &str, phase: &str) -> bool {
        let new_bar = |screen: &MultiProgress| {
            let style = ProgressStyle::with_template("{spinner:>12.cyan} {prefix:<24} {msg:<16} {elapsed}")
                .expect("the template is valid");
            let bar = screen.add(ProgressBar::no_length().with_style(style).with_prefix(name.to_owned()));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        };
        let mut tasks = self.tasks();
        let new_task = || Task {
            phase: String::new(),
            last_logged: Instant::now(),
            bar: self.screen.as_ref().map(new_bar),
        };
        let task = tasks.entry(name.to_owned()).or_insert_with(new_task);
        let is_new = std::mem::replace(&mut task.phase, phase.to_owned()) != phase;
        task.last_logged = Instant::now();
        if let Some(bar) = &task.bar {
            bar.set_message(phase.to_owned());
        }
        is_new && task.bar.is_none()
    }

    /// Updates the percentage. It returns the phase if the caller should print a plain line about it.
    pub fn advance(&self, name: &str, percent: u8) -> Option<String> {
        let mut tasks = self.tasks();
        let task = tasks.get_mut(name)?;
        if let Some(bar) = &task.bar {
            bar.set_message(format!("{} {percent}%", task.phase));
            return None;
        }
        if task.last_logged.elapsed() < LOG_INTERVAL {
            return None;
        }
        task.last_logged = Instant::now();
        Some(task.phase.clone())
    }

    pub fn end(&self, name: &str) {
        if let Some(bar) = self.tasks().remove(name).and_then(|task| task.bar) {
            bar.finish_and_clear();
        }
    }

    pub fn clear(&self) {
        for bar in self.tasks().drain().filter_map(|(_, task)| task.bar) {
            bar.finish_and_clear();
        }
    }

    /// Hides the lines while something else is written.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.screen {
            Some(screen) => screen.suspend(write),
            None => write(),
        }
    }
}
