//! `vma-tool record`: runs a program under the recording layer, and names the traces that it left.

mod child;
mod layer;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use vma_trace::recording::trace_paths;

use crate::{complain, text};

#[derive(Args)]
pub struct Options {
    /// Write the trace to this file. One that exists is kept as TRACE.old
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,
    /// Run nothing, and print the environment variables that record any program that has them
    #[arg(long, conflicts_with = "program")]
    print_env: bool,
    /// The program and its arguments
    #[arg(required_unless_present = "print_env", trailing_var_arg = true)]
    program: Vec<OsString>,
}

/// Once the program has run, this ends the process in the way that the program ended.
pub fn run(options: &Options) -> Result<String> {
    let trace = &options.output;
    check_output(trace).with_context(|| format!("cannot write {}", trace.display()))?;
    let variables = layer::variables(&layer::install()?, &path::absolute(trace)?);
    let Some((program, arguments)) = options.program.split_first() else {
        let lines = variables.map(|(name, value)| format!("{name}={}", value.display()));
        return Ok(lines.join("\n"));
    };

    let old_trace = trace.with_added_extension("old");
    let replaces = trace.exists();
    if replaces {
        fs::rename(trace, &old_trace)
            .with_context(|| format!("cannot keep the earlier trace as {}", old_trace.display()))?;
    }
    let earlier: HashSet<PathBuf> = trace_paths(trace).filter(|path| path.exists()).collect();
    match child::run(Command::new(program).args(arguments).envs(variables)) {
        Ok(status) => {
            name_new_traces(trace, &earlier);
            child::exit_with(status)
        }
        Err(error) => {
            if replaces {
                fs::rename(&old_trace, trace)?;
            }
            Err(error).with_context(|| format!("cannot run {}", program.display()))
        }
    }
}

/// Finds a bad path now, and not after the user has played for an hour.
fn check_output(trace: &Path) -> Result<()> {
    ensure!(
        trace.extension().is_none_or(|extension| extension != "xz"),
        "a trace is recorded as plain text; leave out \".xz\", and compress it afterwards"
    );
    if trace.exists() {
        ensure!(trace.is_file(), "it is not a regular file");
    } else {
        File::create_new(trace)?;
        fs::remove_file(trace)?;
    }
    Ok(())
}

/// Standard output is the program's, so this writes to standard error.
fn name_new_traces(trace: &Path, earlier: &HashSet<PathBuf>) {
    let mut found = false;
    for path in trace_paths(trace).filter(|path| !earlier.contains(path)) {
        if let Ok(file) = path.metadata() {
            complain("recorded", &format!("{} ({})", path.display(), text::bytes(file.len())));
            found = true;
        }
    }
    if !found {
        complain(
            "warning",
            "nothing was recorded: the program allocated no Vulkan memory, or the layer did not \
             reach it (VK_LOADER_DEBUG=layer shows why). A program that it left running will still \
             be recorded.",
        );
    }
}
