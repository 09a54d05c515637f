//! `replay`: how vma-rs, or another library, would have served a recorded program.

mod built_in;
mod print;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ash::vk;
use clap::Args;
use vma_trace::replay::library::Library;
use vma_trace::replay::{Gpu, Outcome, replay};
use vma_trace::{Survey, survey};

use crate::info::driver::Driver;
use crate::input::with_progress;

#[derive(Args)]
pub struct Options {
    /// A trace, plain or compressed with xz
    trace: PathBuf,
    /// Use this machine's GPU instead of a simulated driver
    #[arg(long)]
    gpu: bool,
    /// Use this shared library, which has VMA's API, instead of the built-in vma-rs
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
    /// Print JSON, with sizes in bytes and times in seconds
    #[arg(long)]
    json: bool,
}

struct Report {
    survey: Survey,
    library: String,
    /// The name of the real GPU, if one was used.
    gpu: Option<String>,
    replayed: Outcome,
}

pub fn run(options: &Options) -> Result<String> {
    // Debug aids would change the figures, and dumps would replace those of the user's program.
    for setting in [c"VMA_RS_DEBUG=", c"VMA_RS_DUMP="] {
        // SAFETY: No other thread exists yet, and the string is static.
        unsafe { libc::putenv(setting.as_ptr().cast_mut()) };
    }
    let (library, name) = match &options.library {
        None => (built_in::LIBRARY, "vma-rs".into()),
        Some(path) => (
            // SAFETY: The user vouches for the library.
            unsafe { Library::load(path) }
                .with_context(|| format!("cannot use {} as the library", path.display()))?,
            path.file_name().unwrap_or_default().to_string_lossy(),
        ),
    };

    let path = || options.trace.display().to_string();
    let file = File::open(&options.trace).with_context(path)?;
    let survey = from_start(&file, "Checking").and_then(survey).with_context(path)?;
    if survey.is_cut_short {
        let seconds = survey.duration.as_secs_f64();
        let note = format!("the trace is cut short; the figures cover its first {seconds:.1} s");
        crate::complain("warning", &format!("{}: {note}", path()));
    }
    let replay_on = |gpu| {
        // SAFETY: The library is ours or the user's choice, and the GPU stays open meanwhile.
        unsafe { replay(from_start(&file, "Replaying")?, &survey, &library, gpu) }
    };
    let (gpu, replayed) = if options.gpu {
        on_best_gpu(|name, gpu| Ok((Some(name), replay_on(Some(gpu))?)))?
    } else {
        (None, replay_on(None)?)
    };

    let report = Report { survey, library: name.into_owned(), gpu, replayed };
    Ok(if options.json { print::json(&report) } else { print::table(&report) })
}

/// Reads the file once more, and shows progress on a terminal.
fn from_start(mut file: &File, activity: &'static str) -> Result<impl Read> {
    let metadata = file.metadata()?;
    ensure!(metadata.is_file(), "a trace is read twice, so it must be a regular file");
    file.rewind()?;
    with_progress(file, metadata.len(), activity)
}

/// Opens the first discrete GPU, else the first integrated one, else the first of any kind.
fn on_best_gpu<T>(work: impl FnOnce(String, Gpu) -> Result<T>) -> Result<T> {
    let driver = Driver::load()?;
    let gpus = driver.physical_devices()?;
    let of_type = |wanted| gpus.iter().find(|gpu| gpu.properties.device_type == wanted);
    let gpu = of_type(vk::PhysicalDeviceType::DISCRETE_GPU)
        .or(of_type(vk::PhysicalDeviceType::INTEGRATED_GPU))
        .unwrap_or(&gpus[0]);
    let device = gpu.open().with_context(|| gpu.name())?;
    let handles = Gpu {
        get_instance_proc_addr: driver.entry.static_fn().get_instance_proc_addr,
        instance: driver.instance.handle(),
        physical_device: gpu.handle,
        device: device.handle(),
        api_version: gpu.usable_version(),
    };
    work(gpu.name(), handles)
}
