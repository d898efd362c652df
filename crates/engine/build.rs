//! Routes llama.cpp's batched products and its attention through `src/kernels.rs`.

fn main() {
    let is = |name, value: &str| std::env::var(name).is_ok_and(|found| found == value);
    println!("cargo::rerun-if-changed=build.rs");
    if is("CARGO_CFG_TARGET_ARCH", "x86_64") && is("CARGO_CFG_TARGET_OS", "linux") {
        for function in ["llamafile_sgemm", "ggml_compute_forward_flash_attn_ext"] {
            println!("cargo::rustc-link-arg-bins=-Wl,--wrap={function}");
        }
    }
}
