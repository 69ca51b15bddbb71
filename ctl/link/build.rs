//! Has the linker put the functions of the daemon, the bridge and the sandbox side by side. The kernel
//! maps 64 KiB around each page that is used, so scattered they would keep most of the program in memory.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ctl/link/resident.ld");

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SCRIPT}");
    if env::var("PROFILE")? == "release" && linker_takes_script()? {
        println!("cargo::rustc-link-arg-bins=-T{SCRIPT}");
    }
    Ok(())
}

/// mold and gold do not.
fn linker_takes_script() -> Result<bool, Box<dyn Error>> {
    let folder = env::var("OUT_DIR")?;
    let source = format!("{folder}/empty.rs");
    fs::write(&source, "fn main() {}")?;
    let mut trial = Command::new(env::var("RUSTC")?);
    trial.args([&source, "--out-dir", &folder, "--target", &env::var("TARGET")?]);
    trial.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    trial.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(trial.arg(format!("-Clink-arg=-T{SCRIPT}")).status()?.success())
}
