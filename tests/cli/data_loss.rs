//! Tests of data loss.
