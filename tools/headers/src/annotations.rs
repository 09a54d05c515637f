//! Marks each pointer and handle as nullable or not, and says which are arrays or `pNext` chains.
//!
//! Binding generators read these marks. A parameter is required and a struct's member is optional,
//! as is any handle or pointer that a pointer leads to, unless a table below says otherwise. The
//! tables hold patterns for `owner.name`, where the owner is a function, callback or struct.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex_lite::{Captures, Regex};

use crate::source::{Source, rust_files};
use crate::translate::NON_DISPATCHABLE_HANDLES;

/// Parameters that may be null.
const OPTIONAL_PARAMETERS: &[&str] = &[
    r"\w+\.(pUserData|pName|pNext|pMemoryAllocateNext)",
    r"vmax?(Create|Allocate)\w+\.pAllocationInfo",
    // What is destroyed or freed, but not what it belongs to.
    r"vmax?(Destroy|Free)(Buffer|Image|Memory|Movable)(Later)?\.(buffer|image|allocation)",
    r"vmaDestroyAllocator\.allocator|vmaDestroyPool\.pool|vmaDestroyVirtualBlock\.virtualBlock",
    r"vmaxDestroy(Timeline|TransferContext|Readback|BufferPool|FrameMemory)\.\w+",
    r"vmaxDestroy(AliasingPlanner|Pager|SparseResourceLater|Defragmenter)\.\w+",
    r"vmaVirtualFree\.allocation|vmaxFreeRange(Later)?\.range|vmaxCancelUpload\.upload",
    r"vmaFree\w*StatsString\.pStatsString",
    // The rest of VMA's API.
    r"vma(Flush|Invalidate)Allocations\.(allocations|offsets|sizes)",
    r"vmaEndDefragmentation\.pStats|vmaVirtualAllocate\.pOffset",
    r"vmaGetMemoryWin32Handle2?\.hTargetProcess",
    // The rest of ours.
    r"vmaxCreate(Allocator|VirtualBlock)\.pConfig|vmaxSetMessageCallback\.pfnMessage",
    r"vmaxCreateTimeline\.pCreateInfo|vmaxEndStep\.(pSignal|pStep)|vmaxPollTimeline\.pCompleted",
    r"vmaxEndStepWithSignals\.(pSignals|pStep)|PFN_vmax\w*Tasks?Function\.pTaskData",
    r"vmaxSubmitTransfers\.(semaphore|pStep)|PFN_vmaxSubmitFunction\.fence",
    r"vmaxCreate(Buffer|Image)WithData\.pAllocationCreateInfo|vmax(Poll|Wait)Readback\.pSize",
    r"vmaxPlanAliasing\.pPlanned|vmaxBindSparse\.pResult|vmaxGetResidency\.pMap",
    r"vmaxDestroyGrowingBufferLater\.\w+|vmaxResizeGrowingBuffer\.pSignal",
    r"vmaxSetBudgetCallback\.pInfo|vmaxTrim\.pool",
];

/// Members that are never null.
const REQUIRED_MEMBERS: &[&str] = &[
    r"VmaAllocator(Create)?Info\.(instance|physicalDevice|device)",
    r"VmaDefragmentationMove\.\w+",
    r"VmaxPixels\.pData",
    r"Vmax(AliasingPlanner|Pager|Defragmenter)CreateInfo\.timeline|VmaxPagerCreateInfo\.queue",
    r"VmaxSparseRegion\.resource|VmaxMov(e|ableInfo)\.allocation",
    r"VmaxGrowingBufferCreateInfo\.(timeline|pBufferInfo)",
    r"VmaxBudgetCallbackInfo\.pfnCallback",
];

/// Arrays whose handles are never null.
const REQUIRED_ELEMENTS: &[&str] =
    &[r"vma(Flush|Invalidate)Allocations\.allocations", r"VmaxSparseBatch\.p\w+Semaphores"];

const HEAP_COUNT: &str = r#""VkPhysicalDeviceMemoryProperties::memoryHeapCount""#;
const TYPE_COUNT: &str = r#""VkPhysicalDeviceMemoryProperties::memoryTypeCount""#;

/// Arrays, and their lengths.
const LENGTHS: &[(&str, &str)] = &[
    (r"VmaAllocatorCreateInfo\.pHeapSizeLimit|vmaGetHeapBudgets\.pBudgets", HEAP_COUNT),
    (r"VmaAllocatorCreateInfo\.pTypeExternalMemoryHandleTypes", TYPE_COUNT),
    (r"VmaDefragmentationPassMoveInfo\.pMoves", "moveCount"),
    // Of its two inputs only the first element is read, but bindings have VMA's signature.
    (r"vma(Allocate|Free)MemoryPages\.p\w+", "allocationCount"),
    (r"vma(Flush|Invalidate)Allocations\.(allocations|offsets|sizes)", "allocationCount"),
    (r"vmaCopy\w+\.p\w+HostPointer|(vmaxCreateTexture|VmaxPixels)\.pData", "size"),
    (r"VmaxExternalMemoryInfo\.pHostPointer", "size"),
    (r"vmaxEndStepWithSignals\.pSignals", "signalCount"),
    (r"vmaxCreateBufferWithData\.pData", r#""VkBufferCreateInfo::size""#),
    (r"vmaxUploadBuffer\.pData", r#""VmaxBufferRegion::size""#),
    (r"VmaxBufferPoolCreateInfo\.pQueueFamilyIndices", "queueFamilyIndexCount"),
    (r"VmaxAliasingPlanInfo\.pResources", "resourceCount"),
    (r"vmaxPlanAliasing\.pPlanned", r#""VmaxAliasingPlanInfo::resourceCount""#),
    (r"VmaxAliasingBarrier\.pImageMemoryBarriers", "imageMemoryBarrierCount"),
    (r"VmaxSparseBatch\.pReleases", "releaseCount"),
    (r"VmaxSparseBatch\.pCommits", "commitCount"),
    (r"VmaxSparseBatch\.pShares", "shareCount"),
    (r"VmaxSparseBatch\.pWait\w+", "waitSemaphoreCount"),
    (r"VmaxSparseBatch\.pSignal\w+", "signalSemaphoreCount"),
    (r"VmaxSparseResult\.pCommitted", "committedCount"),
    (r"VmaxSparseResult\.pEvicted", "evictedCount"),
    (r"vmaxGetResidency\.pMap", "mapSize"),
    (r"vmaxUseMovables\.pAllocations", "allocationCount"),
];

/// Chains, and the Vulkan structs that they extend.
const CHAINS: &[(&str, &str)] = &[
    (r"\w+\.pMemoryAllocateNext", "VkMemoryAllocateInfo"),
    (r"vmaBindBufferMemory2\.pNext", "VkBindBufferMemoryInfoKHR"),
    (r"vmaBindImageMemory2\.pNext", "VkBindImageMemoryInfoKHR"),
];

/// Those of Vulkan and Windows. clang's `-Wnullability-completeness` finds one that is missing.
const FOREIGN_POINTERS: [&str; 6] =
    ["HANDLE", "VkCommandBuffer", "VkDevice", "VkInstance", "VkPhysicalDevice", "VkQueue"];
const FOREIGN_NON_DISPATCHABLE_HANDLES: [&str; 5] =
    ["VkBuffer", "VkDeviceMemory", "VkFence", "VkImage", "VkSemaphore"];

/// A line that declares one parameter or member.
static DECLARATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^    (const )?(\w+)(\**) (\w+)([,;]|\);)$").unwrap());

/// One row of a table.
struct Rule {
    pattern: Regex,
    argument: &'static str,
    is_used: Cell<bool>,
}

struct Rules(Vec<Rule>);

impl Rules {
    fn new(rows: impl IntoIterator<Item = (&'static str, &'static str)>) -> Self {
        let rule = |(pattern, argument)| Rule {
            pattern: Regex::new(&format!("^(?:{pattern})$")).unwrap(),
            argument,
            is_used: Cell::new(false),
        };
        Self(rows.into_iter().map(rule).collect())
    }

    fn without_arguments(patterns: &[&'static str]) -> Self {
        Self::new(patterns.iter().map(|&pattern| (pattern, "")))
    }

    /// The argument of the first rule for `owner.name`.
    fn find(&self, path: &str) -> Option<&'static str> {
        let rule = self.0.iter().find(|rule| rule.pattern.is_match(path))?;
        rule.is_used.set(true);
        Some(rule.argument)
    }
}

pub struct Annotator {
    own_handles: HashSet<String>,
    optional_parameters: Rules,
    required_members: Rules,
    required_elements: Rules,
    lengths: Rules,
    chains: Rules,
}

impl Annotator {
    /// For the API whose Rust sources are in `folder`.
    pub fn for_sources(folder: &Path) -> Result<Self> {
        let mut handles = HashSet::new();
        for path in rust_files(folder)? {
            let exports = Source::parse(&fs::read_to_string(path)?)?.exports.into_iter();
            handles.extend(exports.filter(|it| it.is_dispatchable_handle()).map(|it| it.name));
        }
        Ok(Self::new(handles))
    }

    fn new(own_handles: HashSet<String>) -> Self {
        Self {
            own_handles,
            optional_parameters: Rules::without_arguments(OPTIONAL_PARAMETERS),
            required_members: Rules::without_arguments(REQUIRED_MEMBERS),
            required_elements: Rules::without_arguments(REQUIRED_ELEMENTS),
            lengths: Rules::new(LENGTHS.iter().copied()),
            chains: Rules::new(CHAINS.iter().copied()),
        }
    }

    /// Annotates the declaration of `owner`, which has a line for each parameter or member.
    pub fn apply(&self, owner: &str, declaration: &str) -> String {
        DECLARATOR
            .replace_all(declaration, |line: &Captures| self.annotate(owner, line))
            .into_owned()
    }

    /// Fails if a row of a table has matched nothing, as after a renaming.
    pub fn check_all_used(&self) -> Result<()> {
        let Self {
            optional_parameters, required_members, required_elements, lengths, chains, ..
        } = self;
        let tables = [optional_parameters, required_members, required_elements, lengths, chains];
        match tables.iter().flat_map(|table| &table.0).find(|rule| !rule.is_used.get()) {
            Some(rule) => bail!("annotations.rs: nothing in the API matches `{}`", rule.pattern),
            None => Ok(()),
        }
    }

    fn annotate(&self, owner: &str, line: &Captures) -> String {
        let constness = line.get(1).map_or("", |it| it.as_str());
        let (base, stars, name, end) = (&line[2], line[3].len(), &line[4], &line[5]);
        let path = format!("{owner}.{name}");
        let base_suffix = self.suffix_for(base);
        if stars == 0 && base_suffix.is_none() {
            return line[0].to_owned();
        }

        // Level 0 is the base type, and each star adds one.
        let mark = |level: usize| {
            let is_required = match end {
                _ if level < stars => self.required_elements.find(&path).is_some(),
                ";" => self.required_members.find(&path).is_some(),
                _ => self.optional_parameters.find(&path).is_none(),
            };
            if is_required { " VMA_NOT_NULL" } else { " VMA_NULLABLE" }
        };
        let mut text = format!("    {constness}{base}");
        if let Some(suffix) = base_suffix {
            text.extend([mark(0), suffix]);
        }
        text.extend((1..=stars).flat_map(|level| ["*", mark(level)]));
        if let Some(length) = self.lengths.find(&path) {
            text.extend([" VMA_LEN_IF_NOT_NULL(", length, ")"]);
        }
        if let Some(extended) = self.chains.find(&path) {
            text.extend([" VMA_EXTENDS_VK_STRUCT(", extended, ")"]);
        }
        format!("{text} {name}{end}")
    }

    /// How the macros for values of this type end, if such a value can be null.
    fn suffix_for(&self, type_name: &str) -> Option<&'static str> {
        let is_in = |names: &[&str]| names.contains(&type_name);
        if is_in(&FOREIGN_NON_DISPATCHABLE_HANDLES) || is_in(&NON_DISPATCHABLE_HANDLES) {
            return Some("_NON_DISPATCHABLE");
        }
        let is_handle = is_in(&FOREIGN_POINTERS) || self.own_handles.contains(type_name);
        (is_handle || type_name.starts_with("PFN_")).then_some("")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotate(owner: &str, line: &str) -> String {
        let annotator = Annotator::new(["VmaPool".to_owned()].into());
        annotator.apply(owner, &format!("    {line}")).trim().to_owned()
    }

    #[test]
    fn a_parameter_is_required_and_a_member_optional_unless_a_table_says_otherwise() {
        assert_eq!(annotate("vmaWork", "VmaPool pool);"), "VmaPool VMA_NOT_NULL pool);");
        assert_eq!(annotate("vmaDestroyPool", "VmaPool pool);"), "VmaPool VMA_NULLABLE pool);");
        assert_eq!(annotate("VmaInfo", "VmaPool pool;"), "VmaPool VMA_NULLABLE pool;");
        assert_eq!(annotate("vmaWork", "uint32_t count,"), "uint32_t count,");
    }

    #[test]
    fn each_level_of_a_pointer_has_its_own_mark() {
        assert_eq!(
            annotate("vmaWork", "VkImage* pImage,"),
            "VkImage VMA_NULLABLE_NON_DISPATCHABLE* VMA_NOT_NULL pImage,"
        );
        assert_eq!(
            annotate("vmaWork", "const char** ppName,"),
            "const char* VMA_NULLABLE* VMA_NOT_NULL ppName,"
        );
    }

    #[test]
    fn a_row_that_matches_nothing_is_an_error() {
        assert!(Annotator::new(HashSet::new()).check_all_used().is_err());
    }
}
