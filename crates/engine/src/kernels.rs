//! Puts our kernels in the place of two of llama.cpp's.
//!
//! `build.rs` has the linker send their calls here. Those functions are not public, so `Cargo.toml`
//! pins llama.cpp's version.
#![allow(unsafe_code)]

mod attention;
mod products;

use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;

use ibeam_matmul::Kernel;

static KERNEL: OnceLock<Kernel> = OnceLock::new();

pub fn take_over() {
    if let Some(kernel) = Kernel::available().next() {
        KERNEL.get_or_init(|| kernel);
    }
}

/// The start of `ggml_compute_params`.
#[repr(C)]
struct Thread {
    number: c_int,
    count: c_int,
}

impl Thread {
    /// This thread's part of so many steps.
    fn share(&self, steps: usize) -> Range<usize> {
        let boundary = |number: c_int| steps * number as usize / self.count as usize;
        boundary(self.number)..boundary(self.number + 1)
    }
}
