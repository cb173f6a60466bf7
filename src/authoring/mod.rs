//! Help for those who write recipes.

mod check;
mod new;

pub use check::Checker;
pub use new::draft;
