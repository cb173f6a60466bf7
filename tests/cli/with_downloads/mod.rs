//! Each command that does more than install, in a project with downloads.

mod cache;
mod editing;
mod exports;
mod inspecting;
mod mirror;
mod presets;
mod why;
