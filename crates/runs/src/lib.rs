//! Background runs' sealed objects, and what their users do with them. Internal to ibeam.
//!
//! Invariant: a run's objects are never replaced, and its state follows from which of them exist.

pub mod records;
