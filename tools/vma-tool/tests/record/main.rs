//! Tests `vma-tool record` and its layer together. The recorded program is the test itself, which
//! is started a second time. scripts/stages/44-record.sh records through Vulkan's real loader.

mod driver;
mod endings;
mod events;
mod files;
mod gpu;

use std::path::PathBuf;
use std::process::{self, Command, Output, Stdio};
use std::{env, fs, thread};

/// Set in the recorded program.
const IS_PROGRAM: &str = "VMA_TEST_IS_PROGRAM";

const TRACE: &str = "a game.trace";

/// A folder in which commands run and traces appear.
struct Recording(tempfile::TempDir);

impl Recording {
    /// In the test's second start, this runs `program` and exits.
    fn of(program: impl FnOnce()) -> Self {
        if env::var_os(IS_PROGRAM).is_some() {
            program();
            process::exit(0);
        }
        Self(tempfile::tempdir().unwrap())
    }

    fn tool(&self, arguments: &[&str]) -> Command {
        let mut tool = self.command(env!("CARGO_BIN_EXE_vma-tool").into());
        tool.arg("record").args(arguments);
        tool
    }

    /// The program alone.
    fn program(&self) -> Command {
        let mut program = self.command(env::current_exe().unwrap());
        program.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
        program
    }

    /// The program under `vma-tool record`.
    fn recorded_program(&self) -> Command {
        let (mut tool, program) = (self.tool(&["-o", TRACE, "--"]), self.program());
        tool.arg(program.get_program()).args(program.get_args());
        tool
    }

    /// The program with the variables that `--print-env` gives.
    fn program_with_variables(&self) -> Command {
        let printed = succeed(&mut self.tool(&["-o", TRACE, "--print-env"])).stdout;
        let mut program = self.program();
        program
            .envs(str::from_utf8(&printed).unwrap().lines().map(|it| it.split_once('=').unwrap()));
        program
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env(IS_PROGRAM, "1").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.env_remove("VK_IMPLICIT_LAYER_PATH").env_remove("XDG_CONFIG_DIRS");
        command
    }

    /// Records the program, which must succeed, and returns the messages.
    fn run(&self) -> String {
        messages(&succeed(&mut self.recorded_program()))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A trace's lines, after the reader has accepted it. Events lose their times and threads.
    fn lines(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.path(name)).unwrap();
        vma_trace::survey(text.as_bytes()).unwrap();
        let without_numbers = |line: &str| {
            line.trim_start_matches(|it: char| it.is_ascii_digit() || it == ' ').to_owned()
        };
        text.lines().map(without_numbers).collect()
    }

    /// The events of a trace but for budgets, whose place depends on timing.
    fn events(&self, name: &str) -> Vec<String> {
        let is_event = |line: &String| line.split(' ').next().is_some_and(|it| it.len() == 1);
        self.lines(name).into_iter().filter(|it| is_event(it) && !it.starts_with('U')).collect()
    }
}

fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, messages(&output));
    output
}

fn messages(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
