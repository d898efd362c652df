//! Takes over llama.cpp's attention, in its usual form.
//!
//! With a small model and a thousand tokens cached, that is most of a short pass.

use std::cell::RefCell;
use std::slice;

use ibeam_matmul::{Attention, CELL_STEP, Cells, HEAD_SIZES, Kernel, QUERY_STEP, Query, Scratch};
use llama_cpp_sys_2::{GGML_TYPE_F16, GGML_TYPE_F32, ggml_tensor};

use super::{KERNEL, Thread};

unsafe extern "C" {
    #[link_name = "__real_ggml_compute_forward_flash_attn_ext"]
    fn llama_cpps_own(thread: *const Thread, output: *const ggml_tensor);
}

/// The first three have the dimensions: a head's numbers, tokens or cells, heads, sequences.
struct Operands<'a> {
    queries: &'a ggml_tensor,
    keys: &'a ggml_tensor,
    values: &'a ggml_tensor,
    /// A row of cells for each token.
    mask: &'a ggml_tensor,
    /// Contiguous: for each token, for each head.
    output: &'a ggml_tensor,
    scale: f32,
}

/// Every thread calls this with the same operation, and does its share of the queries.
#[unsafe(export_name = "__wrap_ggml_compute_forward_flash_attn_ext")]
unsafe extern "C" fn attend(thread: *const Thread, output: *const ggml_tensor) {
    // SAFETY: llama.cpp passes a whole operation, which stays as it is until every thread returns.
    unsafe {
        match (KERNEL.get(), Operands::of(&*output)) {
            (Some(&kernel), Some(operands)) => operands.attend(kernel, &*thread),
            _ => llama_cpps_own(thread, output),
        }
    }
}

impl<'a> Operands<'a> {
    /// `None` for attention with any extras, such as sinks, a bias by position or capped scores.
    unsafe fn of(output: &'a ggml_tensor) -> Option<Self> {
        // SAFETY: an operation's sources are tensors, or null.
        let source = |index: usize| unsafe { output.src[index].as_ref() };
        let (queries, keys, values, mask) = (source(0)?, source(1)?, source(2)?, source(3)?);
        let [scale, bias, cap] = [0, 1, 2].map(|at| f32::from_bits(output.op_params[at] as u32));
        let is_usual = source(4).is_none()
            && (bias, cap) == (0.0, 0.0)
            && queries.type_ == GGML_TYPE_F32
            && [keys, values, mask].iter().all(|it| it.type_ == GGML_TYPE_F16)
            && keys.ne == values.ne
            && HEAD_SIZES.contains(&(keys.ne[0] as usize))
            && (queries.ne[3], mask.ne[2], mask.ne[0]) == (1, 1, keys.ne[1])
            && (keys.ne[1] as usize).is_multiple_of(CELL_STEP);
        is_usual.then_some(Self { queries, keys, values, mask, output, scale })
    }

    unsafe fn attend(&self, kernel: Kernel, thread: &Thread) {
        thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
        let [size, tokens, heads, _] = self.queries.ne.map(|size| size as usize);
        let [_, cells, key_heads, _] = self.keys.ne.map(|size| size as usize);
        // Several heads of queries may share one of keys.
        let sharers = heads / key_heads;
        let steps = (tokens * sharers).div_ceil(QUERY_STEP);
        let row = |tensor: &ggml_tensor, row: usize, head: usize| {
            tensor.data.wrapping_byte_add(row * tensor.nb[1] + head * tensor.nb[2])
        };
        let mut results = [0.0; QUERY_STEP * HEAD_SIZES[HEAD_SIZES.len() - 1]];
        for step in thread.share(steps * key_heads) {
            let (key_head, first) = (step / steps, step % steps * QUERY_STEP);
            let count = QUERY_STEP.min(tokens * sharers - first);
            let places: [_; QUERY_STEP] = std::array::from_fn(|offset| {
                let number = first + offset.min(count - 1);
                (number / sharers, key_head * sharers + number % sharers)
            });
            // SAFETY: all of these lie within their tensors, whose rows are contiguous. No other
            // thread writes these queries' results.
            unsafe {
                let queries = places.map(|(token, head)| Query {
                    numbers: slice::from_raw_parts(row(self.queries, token, head).cast(), size),
                    mask: slice::from_raw_parts(row(self.mask, token, 0).cast(), cells),
                });
                let [keys, values] = [self.keys, self.values].map(|tensor| {
                    let stride = tensor.nb[1] / size_of::<u16>();
                    let (start, length) = (row(tensor, 0, key_head), (cells - 1) * stride + size);
                    Cells { halves: slice::from_raw_parts(start.cast(), length), stride }
                });
                let job = Attention { queries: &queries[..count], keys, values, scale: self.scale };
                let results = &mut results[..count * size];
                SCRATCH.with_borrow_mut(|scratch| kernel.attend(&job, scratch, results));
                for ((token, head), result) in places.into_iter().zip(results.chunks(size)) {
                    row(self.output, head, token)
                        .cast::<f32>()
                        .copy_from_nonoverlapping(result.as_ptr(), size);
                }
            }
        }
    }
}
