//! Reads and quantises weights with ggml's own routines, which are optimised in every profile.
#![allow(unsafe_code)]

use std::fs::File;
use std::path::Path;
use std::ptr;

use anyhow::{Context, Result, bail};
use llama_cpp_sys_2 as ggml;
use memmap2::Mmap;
use safetensors::Dtype;

const Q8_0_BLOCK: usize = 32;

pub(super) fn map(path: &Path) -> Result<Mmap> {
    // SAFETY: the hub's blobs never change, and a user's own weights are not expected to while
    // they are being converted.
    let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    map.with_context(|| format!("cannot read {}", path.display()))
}

/// Converts rows of one length. Its buffers also align the input, which safetensors needn't.
pub(super) struct RowEncoder {
    input: Input,
    ggml_type: ggml::ggml_type,
    halves: Vec<u16>,
    floats: Vec<f32>,
    output: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Bf16,
    F16,
    F32,
}

impl RowEncoder {
    /// Vectors are small and sensitive, so only matrices are quantised.
    pub fn new(dtype: Dtype, columns: usize, is_matrix: bool) -> Result<Self> {
        let input = match dtype {
            Dtype::BF16 => Input::Bf16,
            Dtype::F16 => Input::F16,
            Dtype::F32 => Input::F32,
            other => bail!("cannot convert weights of type {other:?}; use a GGUF file"),
        };
        let quantise = is_matrix && columns.is_multiple_of(Q8_0_BLOCK);
        let ggml_type = if quantise { ggml::GGML_TYPE_Q8_0 } else { ggml::GGML_TYPE_F32 };
        // SAFETY: arithmetic on a valid type and a whole number of its blocks.
        let output = vec![0; unsafe { ggml::ggml_row_size(ggml_type, columns as i64) }];
        Ok(Self { input, ggml_type, halves: vec![0; columns], floats: vec![0.0; columns], output })
    }

    pub fn ggml_type(&self) -> u32 {
        self.ggml_type
    }

    pub fn input_bytes(&self) -> usize {
        self.floats.len() * if self.input == Input::F32 { 4 } else { 2 }
    }

    pub fn output_bytes(&self) -> usize {
        self.output.len()
    }

    pub fn encode(&mut self, row: &[u8]) -> &[u8] {
        assert_eq!(row.len(), self.input_bytes());
        let columns = self.floats.len() as i64;
        let (halves, floats) = (self.halves.as_mut_ptr(), self.floats.as_mut_ptr());
        let aligned = if self.input == Input::F32 { floats.cast() } else { halves.cast() };
        let output = self.output.as_mut_ptr().cast();
        // SAFETY: `row` and each buffer hold exactly `columns` values of their own type, and any
        // bits are a valid value.
        unsafe {
            ptr::copy_nonoverlapping(row.as_ptr(), aligned, row.len());
            match self.input {
                Input::Bf16 => ggml::ggml_bf16_to_fp32_row(halves.cast(), floats, columns),
                Input::F16 => ggml::ggml_fp16_to_fp32_row(halves, floats, columns),
                Input::F32 => {}
            }
            ggml::ggml_quantize_chunk(self.ggml_type, floats, output, 0, 1, columns, ptr::null());
        }
        &self.output
    }
}
