//! Compiles the standalone files in generated/. It calls the C compiler itself, so that the crate
//! has no dependency and installs where no registry can be reached.

use std::path::PathBuf;
use std::process::{Child, Command};
use std::{env, fs};

const SOURCES: [&str; 3] = ["cushim_cuda", "cushim", "cushim_nvrtc"];

/// The words of `CC_<target>`, `TARGET_CC` or `CC`, and likewise for other names.
fn setting(name: &str) -> Option<Vec<String>> {
    let target = env::var("TARGET").unwrap().replace(['-', '.'], "_");
    [
        format!("{name}_{target}"),
        format!("TARGET_{name}"),
        name.into(),
    ]
    .iter()
    .find_map(|key| {
        println!("cargo::rerun-if-env-changed={key}");
        env::var(key).ok().filter(|value| !value.trim().is_empty())
    })
    .map(|value| value.split_whitespace().map(String::from).collect())
}

fn tool(name: &str, default: &str) -> Command {
    let words = setting(name).unwrap_or_else(|| vec![default.into()]);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn start(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| {
        panic!(
            "cannot run {:?}: {error}. cushim needs gcc or clang, and ar; CC and AR name others",
            command.get_program()
        )
    })
}

fn succeeds(mut child: Child) -> bool {
    child.wait().is_ok_and(|status| status.success())
}

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let is_linux = env::var("CARGO_CFG_TARGET_OS").unwrap() == "linux";
    let optimized = env::var("OPT_LEVEL").unwrap() != "0";
    let objects = SOURCES.map(|name| out.join(format!("{name}.o")));

    let mut compilers = Vec::new();
    for (name, object) in SOURCES.iter().zip(&objects) {
        let mut command = tool("CC", "cc");
        command
            .args(["-std=c11", "-DCUSHIM_EMBED", "-ffunction-sections"])
            .arg(if optimized { "-O2" } else { "-O0" })
            .args(is_linux.then_some("-fPIC"))
            .args(setting("CFLAGS").unwrap_or_default())
            .args(["-c", &format!("generated/{name}.c"), "-o"])
            .arg(object);
        compilers.push(start(&mut command));
    }
    let results: Vec<bool> = compilers.into_iter().map(succeeds).collect();
    assert!(!results.contains(&false), "the C compiler failed");

    let archive = out.join("libcushim_embedded.a");
    let _ = fs::remove_file(&archive);
    let archiver = start(tool("AR", "ar").arg("crs").arg(&archive).args(&objects));
    assert!(succeeds(archiver), "ar failed");

    println!("cargo::rerun-if-changed=generated");
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=static=cushim_embedded");
}
