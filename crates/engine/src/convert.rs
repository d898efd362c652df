//! Converts a Llama checkpoint in safetensors to a Q8_0 GGUF file, once.
//!
//! The result's name covers its inputs and [`RECIPE_VERSION`], and it appears only when whole.

mod checkpoint;
mod gguf;
mod rows;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ibeam_host::hub::HubError;
use indicatif::DecimalBytes;
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;

pub(crate) use self::checkpoint::{Checkpoint, read_json};
use self::checkpoint::{Heads, Metadata};
use self::gguf::TensorHeader;
use self::rows::RowEncoder;
use crate::report::Reporter;

/// Raise it whenever the same input would give other bytes.
const RECIPE_VERSION: u32 = 1;

struct Tensor<'a> {
    header: TensorHeader,
    data: &'a [u8],
    encoder: RowEncoder,
    /// For the query and key projections, whose rows are reordered within each head.
    rotary_heads: Option<usize>,
}

pub(crate) fn to_gguf(
    checkpoint: &Checkpoint,
    name: &str,
    cache_dir: &Path,
    reporter: &Reporter,
) -> Result<PathBuf> {
    let folder = cache_dir.join("ibeam-converted");
    let target = folder.join(file_name(checkpoint, name)?);
    if target.is_file() {
        return Ok(target);
    }
    let disk = HubError::disk(&target);
    fs::create_dir_all(&folder).map_err(&disk)?;
    let lock = File::create(target.with_extension("lock")).map_err(&disk)?;
    lock.lock().map_err(&disk)?;
    if target.is_file() {
        return Ok(target.clone());
    }

    let metadata = checkpoint.metadata()?;
    let maps = checkpoint.weights.iter().map(|path| rows::map(path)).collect::<Result<Vec<_>>>()?;
    let mut tensors = Vec::new();
    for (path, map) in checkpoint.weights.iter().zip(&maps) {
        let file = SafeTensors::deserialize(map)
            .with_context(|| format!("{} is damaged; get it again", path.display()))?;
        for (name, view) in file.iter().filter(|(name, _)| !name.ends_with(".inv_freq")) {
            tensors.push(Tensor::plan(name, &view, metadata.heads)?);
        }
    }
    tensors.sort_by(|a, b| a.header.name.cmp(&b.header.name));

    let total: u64 = tensors.iter().map(|tensor| tensor.header.bytes).sum();
    reporter.notice(format!("Converting {name} ({} more on disk).", DecimalBytes(total)));
    let mut progress = reporter.progress(format!("Converting {name}"));
    let partial = target.with_extension("incomplete");
    let written = write(&partial, &metadata, &mut tensors, |done| progress(done, total))
        .and_then(|()| fs::rename(&partial, &target));
    if let Err(error) = written {
        // It can't be resumed, and the disk may be full. The first failure is the one to report.
        let _ = fs::remove_file(&partial);
        return Err(disk(error).into());
    }
    Ok(target.clone())
}

fn file_name(checkpoint: &Checkpoint, name: &str) -> Result<String> {
    let mut inputs = blake3::Hasher::new();
    for file in checkpoint.files() {
        let (path, stat) = (file.canonicalize()?, file.metadata()?);
        inputs.update(path.as_os_str().as_bytes());
        inputs.update(&stat.size().to_le_bytes()).update(&stat.mtime().to_le_bytes());
    }
    let stem = Path::new(name).file_name().unwrap_or("model".as_ref()).display();
    Ok(format!("{stem}-{}-q8_0-v{RECIPE_VERSION}.gguf", &inputs.finalize().to_hex()[..16]))
}

fn write(
    path: &Path,
    metadata: &Metadata,
    tensors: &mut [Tensor<'_>],
    mut progress: impl FnMut(u64),
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(1 << 20, File::create(path)?);
    let headers: Vec<_> = tensors.iter().map(|tensor| &tensor.header).collect();
    output.write_all(&gguf::header(&metadata.entries, &headers))?;
    let mut done = 0;
    for tensor in tensors {
        tensor.write_rows(&mut output)?;
        output.write_all(gguf::padding(tensor.header.bytes))?;
        done += tensor.header.bytes;
        progress(done);
    }
    output.into_inner()?.sync_all()
}

impl<'a> Tensor<'a> {
    fn plan(name: &str, view: &TensorView<'a>, heads: Heads) -> Result<Self> {
        let gguf_name = gguf_name(name)
            .with_context(|| format!("cannot convert the tensor {name}; use a GGUF file"))?;
        let (rows, columns) = match *view.shape() {
            [columns] if columns > 0 => (1, columns),
            [rows, columns] if columns > 0 => (rows, columns),
            _ => bail!("the tensor {name} is neither a vector nor a matrix; use a GGUF file"),
        };
        let rotary_heads = match gguf_name.rsplit('.').nth(1) {
            Some("attn_q") => Some(heads.query),
            Some("attn_k") => Some(heads.key_value),
            _ => None,
        };
        ensure!(
            rotary_heads.is_none_or(|heads| rows.is_multiple_of(2 * heads)),
            "the tensor {name} does not fit the numbers of heads in config.json"
        );
        let encoder = RowEncoder::new(view.dtype(), columns, view.shape().len() == 2)?;
        let header = TensorHeader {
            name: gguf_name,
            dimensions: view.shape().iter().rev().map(|&length| length as u64).collect(),
            ggml_type: encoder.ggml_type(),
            bytes: (rows * encoder.output_bytes()) as u64,
        };
        Ok(Self { header, data: view.data(), encoder, rotary_heads })
    }

    fn write_rows(&mut self, output: &mut impl Write) -> io::Result<()> {
        let width = self.encoder.input_bytes();
        let rows = self.data.len() / width;
        for row in 0..rows {
            let source = self.rotary_heads.map_or(row, |heads| rotary_source(row, rows / heads));
            output.write_all(self.encoder.encode(&self.data[source * width..][..width]))?;
        }
        Ok(())
    }
}

/// Transformers rotates each head's first half against its second; ggml rotates neighbours.
fn rotary_source(row: usize, head_rows: usize) -> usize {
    let within = row % head_rows;
    row - within + within / 2 + (within % 2) * (head_rows / 2)
}

fn gguf_name(name: &str) -> Option<String> {
    let name = name.strip_suffix(".weight")?;
    let Some(in_layer) = name.strip_prefix("model.layers.") else {
        let name = match name {
            "model.embed_tokens" => "token_embd",
            "model.norm" => "output_norm",
            "lm_head" => "output",
            _ => return None,
        };
        return Some(format!("{name}.weight"));
    };
    let (layer, part) = in_layer.split_once('.')?;
    let part = match part {
        "input_layernorm" => "attn_norm",
        "self_attn.q_proj" => "attn_q",
        "self_attn.k_proj" => "attn_k",
        "self_attn.v_proj" => "attn_v",
        "self_attn.o_proj" => "attn_output",
        "post_attention_layernorm" => "ffn_norm",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "mlp.down_proj" => "ffn_down",
        _ => return None,
    };
    Some(format!("blk.{layer}.{part}.weight"))
}
