//! The structs that a user may chain to `VkMemoryAllocateInfo`: which of them import memory, and
//! how to change one that is not ours to write.

use core::ffi::c_void;
use core::ptr;

use arrayvec::ArrayVec;
use ash::vk::{self, StructureType, TaggedStructure};

use super::Chain;
use vma_host::{Result, refusal};

/// What we know of one type of struct.
#[derive(Clone, Copy)]
struct Known {
    tag: StructureType,
    size: usize,
    import: Import,
}

/// Whether a struct imports memory.
#[derive(Clone, Copy)]
enum Import {
    Never,
    /// Unless the `handleType` that follows its header is zero.
    ByHandleType,
    /// Unless the pointer that follows its header is null.
    ByPointer,
    Always,
}

const fn known<T: TaggedStructure>(import: Import) -> Known {
    Known { tag: T::STRUCTURE_TYPE, size: size_of::<T>(), import }
}

/// For a struct that is newer than `ash`, and has the layout of `T`.
const fn shaped_like<T>(tag: i32, import: Import) -> Known {
    Known { tag: StructureType::from_raw(tag), size: size_of::<T>(), import }
}

/// All that extend `VkMemoryAllocateInfo` in Vulkan 1.4.341.
const KNOWN: [Known; 22] = [
    known::<vk::MemoryAllocateFlagsInfo>(Import::Never),
    known::<vk::MemoryDedicatedAllocateInfo>(Import::Never),
    known::<vk::MemoryPriorityAllocateInfoEXT>(Import::Never),
    known::<vk::MemoryOpaqueCaptureAddressAllocateInfo>(Import::Never),
    known::<vk::DedicatedAllocationMemoryAllocateInfoNV>(Import::Never),
    known::<vk::ExportMemoryAllocateInfo>(Import::Never),
    known::<vk::ExportMemoryAllocateInfoNV>(Import::Never),
    known::<vk::ExportMemoryWin32HandleInfoKHR>(Import::Never),
    known::<vk::ExportMemoryWin32HandleInfoNV>(Import::Never),
    known::<vk::ExportMetalObjectCreateInfoEXT>(Import::Never),
    known::<vk::ImportMemoryFdInfoKHR>(Import::ByHandleType),
    known::<vk::ImportMemoryHostPointerInfoEXT>(Import::ByHandleType),
    known::<vk::ImportMemoryWin32HandleInfoKHR>(Import::ByHandleType),
    known::<vk::ImportMemoryWin32HandleInfoNV>(Import::ByHandleType),
    known::<vk::ImportMemoryZirconHandleInfoFUCHSIA>(Import::ByHandleType),
    known::<vk::ImportMemoryBufferCollectionFUCHSIA>(Import::Always),
    known::<vk::ImportAndroidHardwareBufferInfoANDROID>(Import::ByPointer),
    known::<vk::ImportMetalBufferInfoEXT>(Import::ByPointer),
    known::<vk::ImportScreenBufferInfoQNX>(Import::ByPointer),
    // `VkImportMemoryMetalHandleInfoEXT`
    shaped_like::<vk::ImportMemoryHostPointerInfoEXT>(1_000_602_000, Import::ByHandleType),
    // `VkImportNativeBufferInfoOHOS`
    shaped_like::<vk::ImportScreenBufferInfoQNX>(1_000_452_003, Import::ByPointer),
    // `VkMemoryDedicatedAllocateInfoTensorARM`
    shaped_like::<vk::MemoryOpaqueCaptureAddressAllocateInfo>(1_000_460_014, Import::Never),
];

fn look_up(tag: StructureType) -> Option<Known> {
    KNOWN.into_iter().find(|known| known.tag == tag)
}

impl Chain {
    /// Whether a `vkAllocateMemory` with this chain imports memory.
    pub(super) fn imports_memory(self) -> bool {
        self.links().any(|(tag, link)| {
            let first_member = link.wrapping_byte_add(size_of::<vk::BaseInStructure>());
            // SAFETY: the chain is valid, and the tag tells the member's type.
            look_up(tag).is_some_and(|known| unsafe {
                match known.import {
                    Import::Never => false,
                    Import::ByHandleType => *first_member.cast::<u32>() != 0,
                    Import::ByPointer => !(*first_member.cast::<*const c_void>()).is_null(),
                    Import::Always => true,
                }
            })
        })
    }

    /// Whether a struct in it is of an extension that is newer than this library.
    pub(super) fn has_unknown_memory_info(self) -> bool {
        self.links().any(|(tag, _)| look_up(tag).is_none())
    }
}

/// Room for any of the known structs.
type Slot = [u64; 5];

/// Copies of the first structs of a user's chain. The originals may be read-only, or in use by
/// another thread, so the only way to change one is to copy it and all that come before it.
#[derive(Default)]
pub(super) struct ChainCopy(ArrayVec<Slot, { KNOWN.len() }>);

impl ChainCopy {
    /// The head of a chain that equals `chain`, but whose `VkMemoryAllocateFlagsInfo`, if it has
    /// one, also has `flags`. It is valid while `self` stays where it is.
    pub fn adding_flags(
        &mut self,
        chain: Chain,
        flags: vk::MemoryAllocateFlags,
    ) -> Result<*const c_void> {
        if chain.find::<vk::MemoryAllocateFlagsInfo>().is_none_or(|it| it.flags.contains(flags)) {
            return Ok(chain.0);
        }
        for (tag, link) in chain.links() {
            self.push(tag, link)?;
            if tag == vk::MemoryAllocateFlagsInfo::STRUCTURE_TYPE {
                break;
            }
        }
        let (first, last) = (self.0.as_mut_ptr(), self.0.len() - 1);
        // SAFETY: each slot holds a struct of the chain, and the last one is the flags'. Its
        // `pNext` still leads to the rest of the user's chain.
        unsafe {
            for index in 0..last {
                let header = first.add(index).cast::<vk::BaseInStructure>();
                (*header).p_next = first.add(index + 1).cast();
            }
            (*first.add(last).cast::<vk::MemoryAllocateFlagsInfo>()).flags |= flags;
        }
        Ok(first.cast())
    }

    fn push(&mut self, tag: StructureType, link: *const c_void) -> Result {
        let known = look_up(tag).filter(|_| !self.0.is_full()).ok_or_else(|| {
            refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "the chain's VkMemoryAllocateFlagsInfo needs DEVICE_ADDRESS, which cannot be added \
                 behind the unknown sType {tag}; set that flag, or put that info first in the chain",
                tag = tag.as_raw()
            )
        })?;
        assert!(known.size <= size_of::<Slot>());
        self.0.push(Slot::default());
        let slot = self.0.last_mut().expect("one was just pushed");
        // SAFETY: the tag tells the struct's size, for which the slot has room.
        unsafe {
            ptr::copy_nonoverlapping(link.cast::<u8>(), slot.as_mut_ptr().cast(), known.size)
        };
        Ok(())
    }
}
