//! Environments, with the real sandbox and the real pip, npm and cargo.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod cache;
mod credentials;
mod declared;
mod detected;
mod fixture;
mod isolation;
mod limits;
mod services;
