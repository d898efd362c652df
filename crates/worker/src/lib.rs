//! Carries background runs out: a client with no person at it. Internal to ibeam.
