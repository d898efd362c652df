//! Multiplies Q8_0 weights by several tokens at once, and computes attention, which together are
//! nearly all the work of checking a draft or reading a prompt. Internal to ibeam.
//!
//! llama.cpp fills a vector with one token's values, and so scales a sum after every 32 products.
//! Here each lane is another token, and one scaling serves 8 or 16 of them. For a few tokens,
//! each lane is another row of weights.
#![cfg(target_arch = "x86_64")]
#![allow(unsafe_code)]

mod attention;
mod few;
mod floats;
mod lanes;
mod tiles;

pub use self::attention::{
    Attention, CELL_STEP, Cells, HEAD_SIZES, MASKED, QUERY_STEP, Query, Scratch,
};
use self::few::Rows;
use self::lanes::{Avx2, Avx512};

pub const BLOCK_VALUES: usize = 32;
/// The number of rows of weights must be a multiple of this.
pub const ROW_STEP: usize = 16;

/// As ggml stores it: each number is its value times `scale`, a half-precision float.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Block {
    pub scale: u16,
    pub values: [i8; BLOCK_VALUES],
}

/// Only [`Kernel::available`] makes one, so holding one proves that this processor can run it.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    is_wide: bool,
}

impl Kernel {
    /// The fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let narrow = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        let wide =
            narrow && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
        [(wide, true), (narrow, false)]
            .into_iter()
            .filter(|it| it.0)
            .map(|(_, is_wide)| Self { is_wide })
    }

    /// `weights` and `tokens` are rows of `width` blocks. `store` gets a token's number, a row's,
    /// and that token's products with the rows from there on. Every kernel gives the same bits,
    /// provided that no token has a value of -128, which ggml never makes.
    pub fn multiply(
        self,
        weights: &[Block],
        tokens: &[Block],
        width: usize,
        store: &mut dyn FnMut(usize, usize, &[f32]),
    ) {
        assert!(
            weights.len().is_multiple_of(ROW_STEP * width) && tokens.len().is_multiple_of(width)
        );
        let job = tiles::Job { weights, tokens, width, store };
        // SAFETY: `available` has checked for these features.
        unsafe { if self.is_wide { wide(job) } else { narrow(job) } }
    }

    /// `results` gets a row for each query, in their order.
    pub fn attend(self, job: &Attention<'_>, scratch: &mut Scratch, results: &mut [f32]) {
        let (count, size) = (job.queries.len(), results.len() / job.queries.len());
        assert!(count <= QUERY_STEP && HEAD_SIZES.contains(&size));
        // SAFETY: `available` has checked for these features.
        unsafe {
            match (self.is_wide, size) {
                (true, 64) => attend_wide::<64>(job, scratch, results),
                (true, _) => attend_wide::<128>(job, scratch, results),
                (false, 64) => attend_narrow::<64>(job, scratch, results),
                (false, _) => attend_narrow::<128>(job, scratch, results),
            }
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512vnni")]
fn wide(job: tiles::Job<'_>) {
    // SAFETY: this function has the features.
    unsafe {
        // For one token, turning rows into lanes costs more than it saves.
        if job.tokens.len() == job.width {
            few::multiply::<Avx2, 8>(job)
        } else if job.tokens.len() <= Avx512::MAX_TOKENS * job.width {
            few::multiply::<Avx512, 16>(job)
        } else {
            tiles::multiply::<Avx512, 16, 8, 8>(job)
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn narrow(job: tiles::Job<'_>) {
    // SAFETY: this function has the features.
    unsafe {
        if job.tokens.len() <= Avx2::MAX_TOKENS * job.width {
            few::multiply::<Avx2, 8>(job)
        } else {
            tiles::multiply::<Avx2, 8, 16, 4>(job)
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c,avx512f")]
fn attend_wide<const SIZE: usize>(job: &Attention<'_>, scratch: &mut Scratch, results: &mut [f32]) {
    // SAFETY: this function has the features.
    unsafe { attention::attend::<Avx512, 16, 4, SIZE>(job, scratch, results) }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn attend_narrow<const SIZE: usize>(
    job: &Attention<'_>,
    scratch: &mut Scratch,
    results: &mut [f32],
) {
    // SAFETY: this function has the features.
    unsafe { attention::attend::<Avx2, 8, 2, SIZE>(job, scratch, results) }
}
