//! The few vector operations that attention needs, for each instruction set.

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::lanes::{Avx2, Avx512};

/// # Safety
/// The unsafe functions need the processor to have the instruction set.
pub(crate) trait Floats<const LANES: usize> {
    type Vector: Copy;

    fn vector(numbers: [f32; LANES]) -> Self::Vector;
    fn numbers(vector: Self::Vector) -> [f32; LANES];
    /// From half precision.
    unsafe fn widen(halves: &[u16; LANES]) -> Self::Vector;
    unsafe fn add_product(
        sum: Self::Vector,
        left: Self::Vector,
        right: Self::Vector,
    ) -> Self::Vector;
    /// The sums of neighbouring lanes: those of `left`, and then those of `right`.
    unsafe fn add_neighbours(left: Self::Vector, right: Self::Vector) -> Self::Vector;
}

impl Floats<16> for Avx512 {
    type Vector = __m512;

    #[inline(always)]
    fn vector(numbers: [f32; 16]) -> __m512 {
        // SAFETY: here and below, a vector is just its numbers.
        unsafe { transmute::<[f32; 16], __m512>(numbers) }
    }

    #[inline(always)]
    fn numbers(vector: __m512) -> [f32; 16] {
        unsafe { transmute::<__m512, [f32; 16]>(vector) }
    }

    #[inline(always)]
    unsafe fn widen(halves: &[u16; 16]) -> __m512 {
        unsafe { _mm512_cvtph_ps(transmute::<[u16; 16], __m256i>(*halves)) }
    }

    #[inline(always)]
    unsafe fn add_product(sum: __m512, left: __m512, right: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(left, right, sum) }
    }

    #[inline(always)]
    unsafe fn add_neighbours(left: __m512, right: __m512) -> __m512 {
        unsafe {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
            _mm512_add_ps(
                _mm512_permutex2var_ps(left, even, right),
                _mm512_permutex2var_ps(left, odd, right),
            )
        }
    }
}

impl Floats<8> for Avx2 {
    type Vector = __m256;

    #[inline(always)]
    fn vector(numbers: [f32; 8]) -> __m256 {
        unsafe { transmute::<[f32; 8], __m256>(numbers) }
    }

    #[inline(always)]
    fn numbers(vector: __m256) -> [f32; 8] {
        unsafe { transmute::<__m256, [f32; 8]>(vector) }
    }

    #[inline(always)]
    unsafe fn widen(halves: &[u16; 8]) -> __m256 {
        unsafe { _mm256_cvtph_ps(transmute::<[u16; 8], __m128i>(*halves)) }
    }

    #[inline(always)]
    unsafe fn add_product(sum: __m256, left: __m256, right: __m256) -> __m256 {
        unsafe { _mm256_fmadd_ps(left, right, sum) }
    }

    #[inline(always)]
    unsafe fn add_neighbours(left: __m256, right: __m256) -> __m256 {
        unsafe {
            // The instruction works on each half apart, so its middle quarters change places.
            let sums = _mm256_castps_pd(_mm256_hadd_ps(left, right));
            _mm256_castpd_ps(_mm256_permute4x64_pd::<0b11_01_10_00>(sums))
        }
    }
}
