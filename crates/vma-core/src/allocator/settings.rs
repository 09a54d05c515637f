//! What VMA takes as macros and we take at run time, from `VmaxConfig` and from the environment.

#![forbid(unsafe_code)]

use core::ffi::CStr;

use bitflags::bitflags;

use super::Call;
use vma_host::{Environment, Messages, Quoted, Severity, system};
use vma_placement::Alignment;

const VARIABLE: &CStr = c"VMA_RS_DEBUG";

bitflags! {
    /// The low bits are those of `VmaxConfigFlags`.
    #[derive(Clone, Copy, Default)]
    pub struct Switches: u32 {
        const INITIALIZE_ALLOCATIONS = 1 << 0;
        const DETECT_CORRUPTION = 1 << 1;
        const ALWAYS_DEDICATED = 1 << 2;
        const NO_MAPPING_HYSTERESIS = 1 << 3;
        const NO_DYNAMIC_FUNCTIONS = 1 << 4;
        const IGNORE_ALLOCATION_COUNT_LIMIT = 1 << 5;
        const IGNORE_HEAP_SIZE = 1 << 6;
        const ALSO_STANDARD_ERROR = 1 << 7;
        const DEBUG_NAMES = 1 << 8;
        const VERBOSE = 1 << 31;
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub switches: Switches,
    pub margin: u32,
    pub min_alignment: Alignment,
    pub min_granularity: Alignment,
    /// The blocks of a heap up to this size grow to an eighth of it.
    pub small_heap_limit: u64,
    /// What the blocks of larger heaps grow to.
    pub large_heap_block_size: u64,
    pub environment: Environment,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            switches: Switches::empty(),
            margin: 0,
            min_alignment: Alignment::ONE,
            min_granularity: Alignment::ONE,
            small_heap_limit: 1 << 30,
            large_heap_block_size: Self::LARGE_HEAP_BLOCK_SIZE,
            environment: Environment::default(),
        }
    }
}

impl Settings {
    pub const LARGE_HEAP_BLOCK_SIZE: u64 = 256 << 20;

    pub fn allows_fast_path(&self) -> bool {
        !self.has_debug_aids() && !self.environment.names_threads()
    }

    /// Whether allocations need more than the fast path does for them.
    pub fn has_debug_aids(&self) -> bool {
        let aids =
            Switches::INITIALIZE_ALLOCATIONS | Switches::ALWAYS_DEDICATED | Switches::DEBUG_NAMES;
        self.margin != 0 || self.switches.intersects(aids)
    }

    /// Applies the comma-separated list in `VMA_RS_DEBUG`.
    pub fn read_environment(&mut self, call: Call) {
        system::with_variable(VARIABLE, |list| {
            let items = list.to_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
            let understood = |item| str::from_utf8(item).ok().and_then(|item| self.apply(item));
            if items.filter(|item| !item.is_empty()).map(understood).filter(Option::is_none).count()
                > 0
            {
                // Whoever set the variable is watching the terminal, not the program's log.
                let text = format_args!(
                    "{call}: ignoring part of VMA_RS_DEBUG={}; it takes margin=N, \
                     min_alignment=2^N, min_granularity=2^N, detect_corruption, \
                     initialize_allocations, always_dedicated, no_mapping_hysteresis, debug_names \
                     and verbose",
                    Quoted(list)
                );
                Messages::standard_error().send(Severity::Warning, text);
            }
        });
    }

    fn apply(&mut self, item: &str) -> Option<()> {
        let alignment = |value: &str| Alignment::new(value.parse().ok()?);
        match item.split_once('=') {
            Some(("margin", value)) => self.margin = value.parse().ok()?,
            Some(("min_alignment", value)) => self.min_alignment = alignment(value)?,
            Some(("min_granularity", value)) => self.min_granularity = alignment(value)?,
            Some(_) => return None,
            None => {
                self.switches |= match item {
                    "initialize_allocations" => Switches::INITIALIZE_ALLOCATIONS,
                    "detect_corruption" => Switches::DETECT_CORRUPTION,
                    "always_dedicated" => Switches::ALWAYS_DEDICATED,
                    "no_mapping_hysteresis" => Switches::NO_MAPPING_HYSTERESIS,
                    "debug_names" => Switches::DEBUG_NAMES,
                    "verbose" => Switches::VERBOSE,
                    _ => return None,
                }
            }
        }
        Some(())
    }
}
