//! The journal, verification and reconciliation.
