//! Tests of build inputs.
