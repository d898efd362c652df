//! Tab on the real engine.
