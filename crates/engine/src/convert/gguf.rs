//! The header of a GGUF file, version 3. Tensors follow it in order, each with its [`padding`].

const ALIGNMENT: u64 = 32;

pub(super) enum Value {
    Bool(bool),
    U32(u32),
    F32(f32),
    Text(String),
    Texts(Vec<String>),
    I32s(Vec<i32>),
}

pub(super) struct TensorHeader {
    pub name: String,
    /// The fastest-changing first.
    pub dimensions: Vec<u64>,
    pub ggml_type: u32,
    pub bytes: u64,
}

pub(super) fn header(entries: &[(&str, Value)], tensors: &[&TensorHeader]) -> Vec<u8> {
    let mut out = Bytes(b"GGUF".to_vec());
    out.u32(3).length(tensors.len()).length(entries.len());
    for (key, value) in entries {
        out.text(key).value(value);
    }
    let mut offset = 0;
    for tensor in tensors {
        out.text(&tensor.name).u32(tensor.dimensions.len() as u32);
        for &dimension in &tensor.dimensions {
            out.u64(dimension);
        }
        out.u32(tensor.ggml_type).u64(offset);
        offset += tensor.bytes.next_multiple_of(ALIGNMENT);
    }
    out.raw(padding(out.0.len() as u64));
    out.0
}

pub(super) fn padding(bytes: u64) -> &'static [u8] {
    &[0; ALIGNMENT as usize][..(bytes.next_multiple_of(ALIGNMENT) - bytes) as usize]
}

struct Bytes(Vec<u8>);

impl Bytes {
    fn value(&mut self, value: &Value) -> &mut Self {
        use llama_cpp_sys_2::{
            GGUF_TYPE_ARRAY, GGUF_TYPE_BOOL, GGUF_TYPE_FLOAT32, GGUF_TYPE_INT32, GGUF_TYPE_STRING,
            GGUF_TYPE_UINT32,
        };
        match value {
            Value::Bool(flag) => self.u32(GGUF_TYPE_BOOL).raw(&[u8::from(*flag)]),
            Value::U32(number) => self.u32(GGUF_TYPE_UINT32).u32(*number),
            Value::F32(number) => self.u32(GGUF_TYPE_FLOAT32).u32(number.to_bits()),
            Value::Text(text) => self.u32(GGUF_TYPE_STRING).text(text),
            Value::Texts(texts) => {
                self.u32(GGUF_TYPE_ARRAY).u32(GGUF_TYPE_STRING).length(texts.len());
                texts.iter().fold(self, |out, text| out.text(text))
            }
            Value::I32s(numbers) => {
                self.u32(GGUF_TYPE_ARRAY).u32(GGUF_TYPE_INT32).length(numbers.len());
                numbers.iter().fold(self, |out, number| out.raw(&number.to_le_bytes()))
            }
        }
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.length(text.len()).raw(text.as_bytes())
    }

    fn length(&mut self, length: usize) -> &mut Self {
        self.u64(length as u64)
    }

    fn u32(&mut self, number: u32) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    fn u64(&mut self, number: u64) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }
}
