//! The command line: parses arguments, runs one command and prints its result.

mod analysis;
mod diff;
mod dump;
mod history;
mod info;
mod input;
mod out_of_memory;
mod page;
mod record;
mod replay;
mod summary;
mod text;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};

use analysis::Grouping;
use input::{Input, read_dump};

/// Shows what memory a GPU has, and what a Vulkan program does with it.
#[derive(Parser)]
#[command(version, after_help = DUMP_HELP)]
enum Command {
    /// Show each GPU's heaps, memory types and limits, and the type picked for each common use
    Info {
        /// Also time allocating, writing and reading each memory type
        #[arg(long)]
        measure: bool,
        /// Print JSON, with sizes in bytes
        #[arg(long)]
        json: bool,
    },
    /// Summarise a statistics dump or a trace, or turn it into a page with a map of every block
    #[command(after_help = DUMP_HELP)]
    Report {
        /// A detailed statistics dump, from vma-rs or VMA; or a trace, plain or compressed with xz
        file: PathBuf,
        /// Write a self-contained HTML page to this file
        #[arg(short, long, value_name = "PAGE", conflicts_with = "top")]
        output: Option<PathBuf>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show what grew between two statistics dumps, by name and pool
    #[command(after_help = DUMP_HELP)]
    Diff {
        /// The earlier dump
        before: PathBuf,
        /// The later dump
        after: PathBuf,
        #[command(flatten)]
        listing: Listing,
    },
    /// Run any Vulkan program, and write a trace of what it does with memory
    Record(record::Options),
    /// Show what memory and time vma-rs would have needed for a recorded program
    Replay(replay::Options),
}

const DUMP_HELP: &str = "\
To get a dump, save the string from vmaBuildStatsString(allocator, &json, VK_TRUE), or run a
program that uses vma-rs with VMA_RS_DUMP=PREFIX. A dump may be up to 1 GiB.";

/// How allocations are listed by name.
#[derive(Args)]
struct Listing {
    /// List at most this many names in a table
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    /// Count names that differ only in their numbers, such as "mesh 1" and "mesh 2", as one
    #[arg(short, long)]
    merge_numbers: bool,
}

impl Listing {
    fn grouping(&self) -> Grouping {
        if self.merge_numbers { Grouping::MergeNumbers } else { Grouping::Exact }
    }
}

fn main() -> ExitCode {
    match run(Command::parse()).and_then(|output| print(&output)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<String> {
    match command {
        Command::Info { measure, json } => describe_gpus(measure, json),
        Command::Record(options) => record::run(&options),
        Command::Replay(options) => replay::run(&options),
        Command::Report { file, output: Some(page), listing } => {
            write_page(&file, &page, listing.grouping())
        }
        Command::Report { file, output: None, listing } => Ok(match Input::read(&file)? {
            Input::Dump(dump) => summary::dump::render(&dump, listing.grouping(), listing.top),
            Input::Trace(trace) => summary::trace::render(&trace, listing.grouping(), listing.top),
        }),
        Command::Diff { before, after, listing } => {
            let (before, after) = (read_dump(&before)?, read_dump(&after)?);
            if before.source != after.source {
                complain("warning", "the dumps come from different devices or drivers");
            }
            Ok(diff::render(&before, &after, listing.grouping(), listing.top))
        }
    }
}

fn describe_gpus(measure: bool, json: bool) -> Result<String> {
    let mut gpus = Vec::new();
    for gpu in info::examine_gpus(measure)? {
        match gpu {
            Ok(gpu) => gpus.push(gpu),
            Err(error) => complain("warning", &format!("{error:#}")),
        }
    }
    ensure!(!gpus.is_empty(), "no GPU could be examined");
    Ok(if json { serde_json::to_string_pretty(&gpus)? } else { info::render(&gpus) })
}

fn write_page(file: &Path, page: &Path, grouping: Grouping) -> Result<String> {
    ensure!(
        !same_file::is_same_file(file, page).unwrap_or(false),
        "{} is the input itself; give the page another name",
        page.display()
    );
    let contents = match Input::read(file)? {
        Input::Dump(dump) => (&dump).into(),
        Input::Trace(history) => history.into(),
    };
    let title = file.file_name().unwrap_or_default().to_string_lossy();
    let html = page::render(contents, &title, grouping)?;
    fs::write(page, html).with_context(|| format!("cannot write {}", page.display()))?;
    Ok(format!("Wrote {}", text::printable(&page.to_string_lossy())))
}

fn print(output: &str) -> Result<()> {
    match writeln!(io::stdout(), "{output}") {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Messages quote paths and parts of files, so they are escaped as names are.
fn complain(severity: &str, message: &str) {
    // A closed standard error must not change the exit status.
    let _ = writeln!(io::stderr(), "{severity}: {}", text::printable(message));
}
