//! Tests of verbose.
