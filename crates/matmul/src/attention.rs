//! Attention for a few queries that share their keys and values.
//!
//! For a short pass, llama.cpp takes one key and one query at a time, with calls for each. Here a
//! key or a value is loaded once for all the queries, and a vector holds several keys' scores.
//! Everything is inlined into a caller that enables an instruction set.
// Indexes keep the loops plain enough to be unrolled into registers.
#![allow(clippy::needless_range_loop)]

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use crate::floats::Floats;
use crate::tiles::CACHE_LINE;

/// How many numbers a query, a key or a value may have.
pub const HEAD_SIZES: [usize; 2] = [64, 128];
/// The most queries in one call.
pub const QUERY_STEP: usize = 4;
/// The number of cells must be a multiple of this.
pub const CELL_STEP: usize = 16;
/// Minus infinity, in half precision.
pub const MASKED: u16 = 0xfc00;
const CELLS_AHEAD: usize = 32;

/// One head's keys or values, in half precision. Each cell's begin `stride` after the last's.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub halves: &'a [u16],
    pub stride: usize,
}

impl<'a> Cells<'a> {
    /// Also asks memory for a later cell, since the weights have pushed them all out of the caches.
    #[inline(always)]
    fn get<const SIZE: usize>(&self, cell: usize) -> &'a [u16; SIZE] {
        let later = self.halves.as_ptr().wrapping_add((cell + CELLS_AHEAD) * self.stride);
        for offset in (0..size_of::<[u16; SIZE]>()).step_by(CACHE_LINE) {
            // SAFETY: a prefetch is a hint, and may name any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(later.wrapping_byte_add(offset).cast()) };
        }
        part(self.halves, cell * self.stride)
    }
}

/// One head of one token.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub numbers: &'a [f32],
    /// What is added to its score for each cell, in half precision.
    pub mask: &'a [u16],
}

pub struct Attention<'a> {
    pub queries: &'a [Query<'a>],
    pub keys: Cells<'a>,
    pub values: Cells<'a>,
    /// Multiplies each score.
    pub scale: f32,
}

/// Memory that calls reuse.
#[derive(Default)]
pub struct Scratch {
    /// The first cell of each run of `LANES` that some query may see.
    runs: Vec<usize>,
    /// For each run, for each query, for each cell.
    weights: Vec<f32>,
}

/// # Safety
/// The processor must have `F`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn attend<F, const LANES: usize, const WIDTH: usize, const SIZE: usize>(
    job: &Attention<'_>,
    scratch: &mut Scratch,
    results: &mut [f32],
) where
    F: Floats<LANES>,
{
    // SAFETY: here and below, the caller vouches for the instruction set.
    unsafe {
        match job.queries.len() {
            1 => attend_rows::<F, LANES, WIDTH, SIZE, 1>(job, scratch, results),
            2 => attend_rows::<F, LANES, WIDTH, SIZE, 2>(job, scratch, results),
            3 => attend_rows::<F, LANES, WIDTH, SIZE, 3>(job, scratch, results),
            _ => attend_rows::<F, LANES, WIDTH, SIZE, QUERY_STEP>(job, scratch, results),
        }
    }
}

/// `WIDTH` vectors of each query's result are summed at a time.
#[inline(always)]
unsafe fn attend_rows<
    F: Floats<LANES>,
    const LANES: usize,
    const WIDTH: usize,
    const SIZE: usize,
    const ROWS: usize,
>(
    job: &Attention<'_>,
    Scratch { runs, weights }: &mut Scratch,
    results: &mut [f32],
) {
    // Other sequences' cells lie among ours.
    let is_seen =
        |&run: &usize| job.queries.iter().any(|it| *part(it.mask, run) != [MASKED; LANES]);
    runs.clear();
    runs.extend((0..job.queries[0].mask.len()).step_by(LANES).filter(is_seen));
    weights.resize(runs.len() * ROWS * LANES, 0.0);
    let weights = weights.as_chunks_mut::<LANES>().0.as_chunks_mut::<ROWS>().0;

    unsafe { score::<F, LANES, SIZE, ROWS>(job, runs, weights) };
    let totals = exponentiate(weights);
    for start in (0..SIZE).step_by(WIDTH * LANES) {
        let mut sums = [[F::vector([0.0; LANES]); WIDTH]; ROWS];
        for (&run, weights) in runs.iter().zip(&*weights) {
            for cell in 0..LANES {
                let value: &[u16; SIZE] = job.values.get(run + cell);
                for column in 0..WIDTH {
                    let value = unsafe { F::widen(part(value, start + column * LANES)) };
                    for row in 0..ROWS {
                        let (sum, weight) = (sums[row][column], [weights[row][cell]; LANES]);
                        sums[row][column] =
                            unsafe { F::add_product(sum, F::vector(weight), value) };
                    }
                }
            }
        }
        for row in 0..ROWS {
            let share = if totals[row] > 0.0 { totals[row].recip() } else { 0.0 };
            for column in 0..WIDTH {
                let sums = F::numbers(sums[row][column]).map(|sum| sum * share);
                results[row * SIZE + start + column * LANES..][..LANES].copy_from_slice(&sums);
            }
        }
    }
}

#[inline(always)]
unsafe fn score<F: Floats<LANES>, const LANES: usize, const SIZE: usize, const ROWS: usize>(
    job: &Attention<'_>,
    runs: &[usize],
    scores: &mut [[[f32; LANES]; ROWS]],
) {
    let queries: [[f32; SIZE]; ROWS] =
        std::array::from_fn(|row| *part(job.queries[row].numbers, 0));
    let (zero, scale) = (F::vector([0.0; LANES]), F::vector([job.scale; LANES]));
    let mut products = [[zero; LANES]; ROWS];
    for (&run, scores) in runs.iter().zip(scores) {
        for cell in 0..LANES {
            let key: &[u16; SIZE] = job.keys.get(run + cell);
            let mut sums = [zero; ROWS];
            for column in 0..SIZE / LANES {
                let key = unsafe { F::widen(part(key, column * LANES)) };
                for row in 0..ROWS {
                    let query = F::vector(*part(&queries[row], column * LANES));
                    sums[row] = unsafe { F::add_product(sums[row], query, key) };
                }
            }
            for row in 0..ROWS {
                products[row][cell] = sums[row];
            }
        }
        for row in 0..ROWS {
            // Each round halves the vectors, until one has every cell's sum in its own lane.
            let mut sums = products[row];
            for round in 1..LANES.ilog2() + 1 {
                for at in 0..LANES >> round {
                    sums[at] = unsafe { F::add_neighbours(sums[2 * at], sums[2 * at + 1]) };
                }
            }
            let mask = unsafe { F::widen(part(job.queries[row].mask, run)) };
            scores[row] = F::numbers(unsafe { F::add_product(mask, sums[0], scale) });
        }
    }
}

/// Turns scores into weights, of which each query's highest is one. Returns each query's total.
#[inline(always)]
fn exponentiate<const LANES: usize, const ROWS: usize>(
    scores: &mut [[[f32; LANES]; ROWS]],
) -> [f32; ROWS] {
    let mut totals = [0.0; ROWS];
    for row in 0..ROWS {
        let mut highest = [f32::MIN; LANES];
        for scores in &*scores {
            for (highest, &score) in highest.iter_mut().zip(&scores[row]) {
                *highest = if score > *highest { score } else { *highest };
            }
        }
        let (highest, mut sums) = (highest.into_iter().fold(f32::MIN, f32::max), [0.0; LANES]);
        for scores in &mut *scores {
            for (sum, score) in sums.iter_mut().zip(&mut scores[row]) {
                *score = exponential(*score - highest);
                *sum += *score;
            }
        }
        totals[row] = sums.iter().sum();
    }
    totals
}

/// For numbers up to zero, within a few parts in a million. The library's is a call for each lane.
#[inline(always)]
fn exponential(number: f32) -> f32 {
    /// Below this, a weight adds nothing, and could make slow subnormal products.
    const NEGLIGIBLE: f32 = -30.0;
    /// Adding it rounds a number, and leaves the integer in the sum's lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    let rounded = number.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let rest = (ROUNDER - rounded).mul_add(std::f32::consts::LN_2, number);
    let mut series: f32 = 1.0 / 120.0;
    for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    let doubled = f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23));
    if number > NEGLIGIBLE { doubled } else { 0.0 }
}

#[inline(always)]
fn part<T, const LENGTH: usize>(all: &[T], start: usize) -> &[T; LENGTH] {
    &all[start..start + LENGTH].as_chunks().0[0]
}
