//! The product, a few rows of weights and a vector of tokens at a time.
//!
//! Everything is inlined into a caller that enables an instruction set.

use std::arch::x86_64::{
    _MM_HINT_T1, _mm_cvtph_ps, _mm_cvtsi32_si128, _mm_cvtss_f32, _mm_prefetch,
};

use crate::Block;
use crate::lanes::Lanes;

pub(crate) const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;

pub(crate) struct Job<'a> {
    pub weights: &'a [Block],
    pub tokens: &'a [Block],
    pub width: usize,
    pub store: &'a mut dyn FnMut(usize, usize, &[f32]),
}

/// One block of each of `LANES` tokens. Lanes past the last token are zero.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct TokenBlocks<const LANES: usize, const WORDS: usize> {
    words: [[i32; LANES]; WORDS],
    biases: [i32; LANES],
    scales: [f32; LANES],
}

/// One block of each of `ROWS` rows.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct WeightBlocks<const WORDS: usize, const ROWS: usize> {
    words: [[i32; WORDS]; ROWS],
    scales: [f32; ROWS],
}

/// # Safety
/// The processor must have F16C, and `L`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn multiply<L, const LANES: usize, const WORDS: usize, const ROWS: usize>(
    Job { weights, tokens, width, store }: Job<'_>,
) where
    L: Lanes<LANES, WORDS>,
{
    let count = tokens.len() / width;
    let empty =
        TokenBlocks { words: [[0; LANES]; WORDS], biases: [0; LANES], scales: [0.0; LANES] };
    let mut groups = vec![empty; count.div_ceil(LANES) * width];
    for (token, blocks) in tokens.chunks(width).enumerate() {
        let lane = token % LANES;
        for (packed, block) in groups[token / LANES * width..].iter_mut().zip(blocks) {
            for (words, word) in packed.words.iter_mut().zip(L::token_words(&block.values)) {
                words[lane] = word;
            }
            packed.biases[lane] = L::bias(&block.values);
            // SAFETY: the caller vouches for F16C.
            packed.scales[lane] = unsafe { scale(block) };
        }
    }

    let mut tile = vec![WeightBlocks { words: [[0; WORDS]; ROWS], scales: [0.0; ROWS] }; width];
    for (number, rows) in weights.chunks(ROWS * width).enumerate() {
        for (row, blocks) in rows.chunks(width).enumerate() {
            for (packed, block) in tile.iter_mut().zip(blocks) {
                packed.words[row] = L::weight_words(&block.values);
                // SAFETY: the caller vouches for F16C.
                packed.scales[row] = unsafe { scale(block) };
            }
        }
        for (group, first) in groups.chunks(width).zip((0..).step_by(LANES)) {
            // SAFETY: the caller vouches for the instruction set.
            let totals = unsafe { product::<L, _, _, _>(&tile, group, rows.as_ptr_range().end) };
            for (lane, token) in (first..count.min(first + LANES)).enumerate() {
                store(
                    token,
                    number * ROWS,
                    &std::array::from_fn::<_, ROWS, _>(|row| totals[row][lane]),
                );
            }
        }
    }
}

/// Meanwhile fetches the next rows, at `ahead`, so that memory and arithmetic overlap.
#[inline(always)]
unsafe fn product<L, const LANES: usize, const WORDS: usize, const ROWS: usize>(
    tile: &[WeightBlocks<WORDS, ROWS>],
    group: &[TokenBlocks<LANES, WORDS>],
    mut ahead: *const Block,
) -> [[f32; LANES]; ROWS]
where
    L: Lanes<LANES, WORDS>,
{
    let mut totals = [L::totals([0.0; LANES]); ROWS];
    for (weights, tokens) in tile.iter().zip(group) {
        fetch_ahead::<ROWS>(ahead);
        ahead = ahead.wrapping_add(ROWS);

        let mut sums = [L::sums(tokens.biases); ROWS];
        for (word, &values) in tokens.words.iter().enumerate() {
            for (sums, words) in sums.iter_mut().zip(&weights.words) {
                // SAFETY: the caller vouches for the instruction set.
                *sums = unsafe { L::add_products(*sums, words[word], L::sums(values)) };
            }
        }
        for ((totals, sums), scale) in totals.iter_mut().zip(sums).zip(weights.scales) {
            // SAFETY: as above.
            *totals = unsafe { L::add_scaled(*totals, sums, scale, L::totals(tokens.scales)) };
        }
    }
    totals.map(L::numbers)
}

/// Asks memory for `BLOCKS` blocks that lie a page beyond `next`. A processor's own prefetcher stops
/// at the end of each page.
#[inline(always)]
pub(crate) fn fetch_ahead<const BLOCKS: usize>(next: *const Block) {
    for offset in (0..size_of::<[Block; BLOCKS]>()).step_by(CACHE_LINE) {
        // SAFETY: a prefetch is a hint, and may name any address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(next.wrapping_byte_add(PAGE + offset).cast()) };
    }
}

#[inline(always)]
pub(crate) unsafe fn scale(block: &Block) -> f32 {
    // SAFETY: the caller vouches for F16C.
    unsafe { _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(block.scale.into()))) }
}
