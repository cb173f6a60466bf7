//! Tests of source links.
