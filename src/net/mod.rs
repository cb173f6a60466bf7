//! The network: one runtime, one HTTP client and one retry policy.
