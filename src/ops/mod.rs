//! One function for each operation. A command parses its arguments, calls one of these, and hands the result to `ui`.
