//! Tests of release 1.
