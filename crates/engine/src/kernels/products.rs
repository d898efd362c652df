//! Takes over llama.cpp's products of Q8_0 weights with tokens.
//!
//! llama.cpp offers every product to `llamafile_sgemm` first.

use std::slice;

use ibeam_matmul::{Block, ROW_STEP};
use llama_cpp_sys_2::{GGML_TYPE_F32, GGML_TYPE_Q8_0, ggml_type};

use super::{KERNEL, Thread};

unsafe extern "C" {
    #[link_name = "__real_llamafile_sgemm"]
    fn llama_cpps_own(
        thread: *const Thread,
        rows: usize,
        count: usize,
        width: usize,
        weights: *const Block,
        weight_stride: usize,
        tokens: *const Block,
        token_stride: usize,
        output: *mut f32,
        output_stride: usize,
        weight_type: ggml_type,
        token_type: ggml_type,
        output_type: ggml_type,
    ) -> bool;
}

/// Every thread calls this with the same product, and does its share of the rows.
#[unsafe(export_name = "__wrap_llamafile_sgemm")]
unsafe extern "C" fn multiply(
    thread: *const Thread,
    rows: usize,
    count: usize,
    width: usize,
    weights: *const Block,
    weight_stride: usize,
    tokens: *const Block,
    token_stride: usize,
    output: *mut f32,
    output_stride: usize,
    weight_type: ggml_type,
    token_type: ggml_type,
    output_type: ggml_type,
) -> bool {
    let is_ours = (weight_type, token_type, output_type)
        == (GGML_TYPE_Q8_0, GGML_TYPE_Q8_0, GGML_TYPE_F32)
        && (weight_stride, token_stride) == (width, width)
        && rows.is_multiple_of(ROW_STEP);
    let Some(kernel) = KERNEL.get().filter(|_| is_ours) else {
        // SAFETY: it is the call that llama.cpp made.
        return unsafe {
            llama_cpps_own(
                thread,
                rows,
                count,
                width,
                weights,
                weight_stride,
                tokens,
                token_stride,
                output,
                output_stride,
                weight_type,
                token_type,
                output_type,
            )
        };
    };
    // SAFETY: llama.cpp passes whole matrices of the sizes stated, which stay as they are until
    // every thread has returned. No other thread writes this one's rows of the output.
    unsafe {
        let steps = (*thread).share(rows / ROW_STEP);
        let (first, end) = (steps.start * ROW_STEP, steps.end * ROW_STEP);
        let weights = slice::from_raw_parts(weights.add(first * width), (end - first) * width);
        let tokens = slice::from_raw_parts(tokens, count * width);
        kernel.multiply(weights, tokens, width, &mut |token, row, products| {
            let place = output.add(token * output_stride + first + row);
            place.copy_from_nonoverlapping(products.as_ptr(), products.len());
        });
    }
    true
}
