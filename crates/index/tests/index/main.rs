#![allow(clippy::unwrap_used)]

mod damage;
mod embedding;
mod privacy;
mod ranking;
mod requests;
mod stores;
mod support;
mod sync;
