//! How glibc's allocator is set up for the roles that read catalogs.
//!
//! By default it gives each thread a heap of its own, and keeps what is freed there. Catalogs and bundles are parsed on
//! whichever thread is free, so every heap would grow to the size of the largest parse. The allocator takes its settings
//! from the environment when a program starts, so the program starts itself again with them.

use std::{env, os::unix::process::CommandExt, process::Command};

/// One heap, and large buffers go back to the kernel when they are freed.
const SETTINGS: [(&str, &str); 2] = [("MALLOC_ARENA_MAX", "1"), ("MALLOC_MMAP_THRESHOLD_", "131072")];

/// Returns if one of the settings is there already, whoever has set it. It also returns if the restart fails, which
/// costs only memory.
pub fn restart_with_one_heap() {
    if SETTINGS.iter().any(|(name, _)| env::var_os(name).is_some()) {
        return;
    }
    let mut words = env::args_os();
    if let (Ok(program), Some(name)) = (env::current_exe(), words.next()) {
        let _ = Command::new(program).arg0(name).args(words).envs(SETTINGS).exec();
    }
}
