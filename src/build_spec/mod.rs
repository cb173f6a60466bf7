//! A build as one value.
