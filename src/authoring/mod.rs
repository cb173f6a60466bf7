//! Help for those who write recipes.

mod check;

pub use check::Checker;
