fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    return_large_buffers();
    schemagate::cli::main()
}

/// glibc learns to keep freed buffers of up to 32 MiB in each thread's heap, which doubles the peak
/// under large messages and never gives it back. Fixed thresholds and a heap for each core stop that.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "mallopt takes two integers, and has no safe binding")]
fn return_large_buffers() {
    use std::ffi::c_int;
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }
    const M_TRIM_THRESHOLD: c_int = -1;
    const M_MMAP_THRESHOLD: c_int = -3;
    const M_ARENA_MAX: c_int = -8;
    mallopt(M_ARENA_MAX, std::thread::available_parallelism().map_or(1, |cores| cores.get() as c_int));
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}
