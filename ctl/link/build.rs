//! Asks the linker for two things that save memory, each only if a trial program works with it.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

/// The functions of the daemon, the bridge and the sandbox go side by side. The kernel maps 64 KiB
/// around each page that is used, so scattered they would keep most of the program in memory.
/// mold and gold refuse it.
const ORDERED: &str = concat!("-T", env!("CARGO_MANIFEST_DIR"), "/ctl/link/resident.ld");
/// Every start reads all relocations. Only glibc 2.36 and later can read them packed.
const PACKED: &str = "-Wl,-z,pack-relative-relocs";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=ctl/link/resident.ld");
    for argument in [ORDERED, PACKED] {
        if env::var("PROFILE")? == "release" && works_with(argument)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

/// A program for another machine cannot be tried, and gets neither.
fn works_with(argument: &str) -> Result<bool, Box<dyn Error>> {
    let folder = env::var("OUT_DIR")?;
    let source = format!("{folder}/trial.rs");
    fs::write(&source, "fn main() { println!() }")?;
    let mut build = Command::new(env::var("RUSTC")?);
    build.args([&source, "--out-dir", &folder, "--target", &env::var("TARGET")?]);
    build.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    build.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let runs =
        || Command::new(format!("{folder}/trial")).output().is_ok_and(|ran| ran.status.success());
    Ok(build.arg(format!("-Clink-arg={argument}")).status()?.success() && runs())
}
