//! Tools for recipe authors: `stack recipe check` and `stack recipe new`.

mod check;
mod new;

pub use check::Checker;
pub use new::draft;
