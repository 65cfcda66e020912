//! Never moving a host backward unknowingly.
