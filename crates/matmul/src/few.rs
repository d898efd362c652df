//! The product for a few tokens, which would leave most lanes of a tile empty.
//!
//! Here each lane is a row of weights instead, read where it lies. Everything is inlined into a
//! caller that enables an instruction set.

use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute;

use crate::floats::Floats;
use crate::lanes::{Avx2, Avx512, Lanes};
use crate::tiles::{Job, fetch_ahead, scale};
use crate::{BLOCK_VALUES, Block};

/// The most for any instruction set.
const MAX_TOKENS: usize = 12;

/// One block of one token.
pub(crate) struct TokenBlock {
    words: [i32; 8],
    /// What its sums start from.
    bias: i32,
    scale: f32,
}

/// # Safety
/// The unsafe functions need the processor to have the instruction set.
pub(crate) trait Rows<const LANES: usize>: Floats<LANES> {
    /// With more tokens, tiles are quicker.
    const MAX_TOKENS: usize;
    /// One block's values of each row.
    type Weights;

    unsafe fn weights(rows: [__m256i; LANES]) -> Self::Weights;
    fn bias(token: &Block) -> i32;
    /// Adds each row's products with the token, times the scales of both.
    unsafe fn add(
        totals: Self::Vector,
        weights: &Self::Weights,
        scales: Self::Vector,
        token: &TokenBlock,
    ) -> Self::Vector;
}

/// Each vector has the same word of every row. As in a tile, weights are raised by 128, and the
/// bias takes that back.
impl Rows<16> for Avx512 {
    const MAX_TOKENS: usize = MAX_TOKENS;
    type Weights = [__m512i; 8];

    /// Transposes eight rows in each half of the vectors: by words, by pairs, and by fours.
    #[inline(always)]
    unsafe fn weights(rows: [__m256i; 16]) -> [__m512i; 8] {
        unsafe {
            let raise = _mm512_set1_epi8(i8::MIN);
            let (mut old, mut new) = ([raise; 8], [raise; 8]);
            for at in 0..8 {
                let both = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(rows[at]), rows[at + 8]);
                old[at] = _mm512_xor_si512(both, raise);
            }
            for at in [0, 2, 4, 6] {
                new[at] = _mm512_unpacklo_epi32(old[at], old[at + 1]);
                new[at + 1] = _mm512_unpackhi_epi32(old[at], old[at + 1]);
            }
            for (from, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
                old[to] = _mm512_unpacklo_epi64(new[from], new[from + 2]);
                old[to + 1] = _mm512_unpackhi_epi64(new[from], new[from + 2]);
            }
            let low = _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13);
            let high = _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15);
            for at in 0..4 {
                new[at] = _mm512_permutex2var_epi64(old[at], low, old[at + 4]);
                new[at + 4] = _mm512_permutex2var_epi64(old[at], high, old[at + 4]);
            }
            new
        }
    }

    #[inline(always)]
    fn bias(token: &Block) -> i32 {
        <Self as Lanes<16, 8>>::bias(&token.values)
    }

    #[inline(always)]
    unsafe fn add(
        totals: __m512,
        weights: &[__m512i; 8],
        scales: __m512,
        token: &TokenBlock,
    ) -> __m512 {
        unsafe {
            let mut sums = _mm512_set1_epi32(token.bias);
            for (&weights, &word) in weights.iter().zip(&token.words) {
                sums = _mm512_dpbusd_epi32(sums, weights, _mm512_set1_epi32(word));
            }
            Self::add_scaled(totals, sums, token.scale, scales)
        }
    }
}

/// Its instruction multiplies unsigned bytes by signed ones, so a weight's sign moves to the token.
impl Rows<8> for Avx2 {
    const MAX_TOKENS: usize = 6;
    type Weights = [__m256i; 8];

    #[inline(always)]
    unsafe fn weights(rows: [__m256i; 8]) -> [__m256i; 8] {
        rows
    }

    #[inline(always)]
    fn bias(_: &Block) -> i32 {
        0
    }

    #[inline(always)]
    unsafe fn add(
        totals: __m256,
        weights: &[__m256i; 8],
        scales: __m256,
        token: &TokenBlock,
    ) -> __m256 {
        unsafe {
            let (values, mut rows) = (transmute::<[i32; 8], __m256i>(token.words), *weights);
            for row in &mut rows {
                let pairs =
                    _mm256_maddubs_epi16(_mm256_abs_epi8(*row), _mm256_sign_epi8(values, *row));
                *row = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
            }
            // Afterwards two vectors have four rows' sums in each half.
            for at in [0, 1, 2, 3] {
                rows[at] = _mm256_hadd_epi32(rows[2 * at], rows[2 * at + 1]);
            }
            let first = _mm256_hadd_epi32(rows[0], rows[1]);
            let second = _mm256_hadd_epi32(rows[2], rows[3]);
            let sums = _mm256_add_epi32(
                _mm256_permute2x128_si256::<0x20>(first, second),
                _mm256_permute2x128_si256::<0x31>(first, second),
            );
            Self::add_scaled(totals, sums, token.scale, scales)
        }
    }
}

/// # Safety
/// The processor must have F16C, and `R`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn multiply<R: Rows<LANES>, const LANES: usize>(
    Job { weights, tokens, width, store }: Job<'_>,
) {
    let count = tokens.len() / width;
    // SAFETY: the caller vouches for the instruction set, any 32 bytes are a vector or eight words,
    // and a tile has `LANES` whole rows.
    unsafe {
        let mut columns = Vec::with_capacity(tokens.len());
        for block in (0..width).flat_map(|column| tokens[column..].iter().step_by(width)) {
            let words = transmute::<[i8; BLOCK_VALUES], [i32; 8]>(block.values);
            columns.push(TokenBlock { words, bias: R::bias(block), scale: scale(block) });
        }
        for (number, tile) in weights.chunks_exact(LANES * width).enumerate() {
            let mut totals = [R::vector([0.0; LANES]); MAX_TOKENS];
            for (column, tokens) in columns.chunks_exact(count).enumerate() {
                fetch_ahead::<LANES>(tile.as_ptr_range().end.wrapping_add(column * LANES));
                let block = |row: usize| tile.get_unchecked(row * width + column);
                let values = |row| transmute::<[i8; BLOCK_VALUES], __m256i>(block(row).values);
                let weights = R::weights(from_fn(values));
                let scales = R::widen(&from_fn(|row| block(row).scale));
                for (total, token) in totals.iter_mut().zip(tokens) {
                    *total = R::add(*total, &weights, scales, token);
                }
            }
            for (token, &total) in totals[..count].iter().enumerate() {
                store(token, number * LANES, &R::numbers(total));
            }
        }
    }
}
