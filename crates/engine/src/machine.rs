//! What the engine needs from the processor and from its own process.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Mutex, PoisonError};

/// llama.cpp's x86 kernels are compiled for AVX2, and would die of an illegal instruction.
pub fn check_processor() -> anyhow::Result<()> {
    #[cfg(target_arch = "x86_64")]
    anyhow::ensure!(
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("bmi2"),
        "the local model needs a processor with AVX2, FMA, F16C and BMI2, and this one lacks some; \
         use a hosted model or Ollama instead"
    );
    Ok(())
}

/// Whether llama.cpp was compiled with its AVX2 kernels. x86 is several times slower without them.
pub fn has_avx2_kernels() -> bool {
    // SAFETY: it takes nothing and returns a constant.
    unsafe { llama_cpp_sys_2::ggml_cpu_has_avx2() != 0 }
}

/// Hyperthreads share the vector units and the memory bus, so they only add contention.
pub fn physical_cores() -> u16 {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    u16::try_from(num_cpus::get_physical().min(allowed)).unwrap_or(u16::MAX)
}

/// By default, a thread that waits for another spins for milliseconds before it sleeps, hundreds of
/// times in a pass. When other programs use the cores, it spins on the one that the other needs.
///
/// OpenMP reads its settings as the program loads, so this starts the program again if they are unset.
#[cfg(target_os = "linux")]
pub fn limit_spinning() {
    use std::os::unix::process::CommandExt;

    /// Tens of microseconds. More is slow on a busy machine, and with less a thread always sleeps.
    const SPINS: &str = "1000";
    if ["GOMP_SPINCOUNT", "OMP_WAIT_POLICY"].iter().all(|name| std::env::var_os(name).is_none())
        && let Ok(program) = std::env::current_exe()
    {
        let mut again = std::process::Command::new(program);
        // It returns only if it fails, and the engine can do without.
        let _ = again.args(std::env::args_os().skip(1)).env("GOMP_SPINCOUNT", SPINS).exec();
    }
}

pub fn exit_when_stdin_closes() {
    std::thread::spawn(|| {
        // A failed read also means that the supervisor has gone.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        // SAFETY: it ends the process. `exit` would first run llama.cpp's static destructors, while
        // another thread may be computing.
        unsafe { libc::_exit(0) }
    });
}

/// Runs `step` with standard error discarded. llama.cpp's grammar code bypasses its logger and
/// prints what it rejects, which can quote a request.
pub(crate) fn without_stderr<T>(step: impl FnOnce() -> T) -> io::Result<T> {
    static REDIRECTING: Mutex<()> = Mutex::new(());
    let _alone = REDIRECTING.lock().unwrap_or_else(PoisonError::into_inner);
    let original = io::stderr().as_fd().try_clone_to_owned()?;
    replace_stderr(&File::options().write(true).open("/dev/null")?)?;
    let result = step();
    replace_stderr(&original)?;
    Ok(result)
}

fn replace_stderr(with: &impl AsRawFd) -> io::Result<()> {
    // SAFETY: both descriptors are open, and standard error stays open throughout.
    match unsafe { libc::dup2(with.as_raw_fd(), libc::STDERR_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
