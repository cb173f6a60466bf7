//! libFuzzer brings `main`, and calls the targets of `src/fuzz.rs`.
#![no_main]

use stack as _;
