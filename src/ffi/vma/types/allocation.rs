//! How an allocation is requested and described.

use core::ffi::{c_char, c_void};

use super::VmaPool;
use crate::ffi::vulkan::*;

/// What the memory is for, from which its memory type is chosen.
///
/// Start with `VMA_MEMORY_USAGE_AUTO`. The three `AUTO` values read the resource's usage, so
/// outside custom pools they work only in functions that take a buffer's or an image's create
/// info. To map such memory, also set one of the two `HOST_ACCESS` flags.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaMemoryUsage {
    /// Only `requiredFlags` and `preferredFlags` decide.
    VMA_MEMORY_USAGE_UNKNOWN = 0,
    /// Prefers device-local memory.
    VMA_MEMORY_USAGE_GPU_ONLY = 1,
    /// Requires host-visible, coherent memory.
    VMA_MEMORY_USAGE_CPU_ONLY = 2,
    /// Requires host-visible memory and prefers it device-local.
    VMA_MEMORY_USAGE_CPU_TO_GPU = 3,
    /// Requires host-visible memory and prefers it cached.
    VMA_MEMORY_USAGE_GPU_TO_CPU = 4,
    /// Avoids device-local memory.
    VMA_MEMORY_USAGE_CPU_COPY = 5,
    /// Requires lazily allocated memory, which tiled GPUs offer for transient attachments. The
    /// allocation is always dedicated.
    VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED = 6,
    /// Chooses from the resource's usage and the `HOST_ACCESS` flags.
    VMA_MEMORY_USAGE_AUTO = 7,
    /// As `AUTO`, leaning towards device-local memory.
    VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE = 8,
    /// As `AUTO`, leaning away from device-local memory.
    VMA_MEMORY_USAGE_AUTO_PREFER_HOST = 9,
    VMA_MEMORY_USAGE_MAX_ENUM = 0x7FFF_FFFF,
}

pub type RawVmaMemoryUsage = u32;

/// Options of one allocation.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaAllocationCreateFlagBits {
    /// Gives the allocation a `VkDeviceMemory` of its own, released when it is freed. This suits
    /// large render targets that are recreated at other sizes.
    VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT = 0x0000_0001,
    /// Uses existing blocks only, and fails rather than call `vkAllocateMemory`.
    VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT = 0x0000_0002,
    /// Keeps the allocation mapped for its whole life, at `VmaAllocationInfo::pMappedData`. It does
    /// not ask for host-visible memory, and is ignored in memory that is not.
    VMA_ALLOCATION_CREATE_MAPPED_BIT = 0x0000_0004,
    /// Takes `pUserData` as a string and copies it as the allocation's name, as
    /// `vmaSetAllocationName` does. The user data stays null.
    VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT = 0x0000_0020,
    /// Allocates from the stack that grows down from the block's end. It needs a linear pool whose
    /// `maxBlockCount` is 1.
    VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT = 0x0000_0040,
    /// Creates the resource and its allocation, and leaves binding them to you.
    VMA_ALLOCATION_CREATE_DONT_BIND_BIT = 0x0000_0080,
    /// Passes over a memory type if new device memory would take its heap over budget.
    VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT = 0x0000_0100,
    /// Other resources will be bound to this memory too, so the driver is never told that it
    /// belongs to one.
    VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT = 0x0000_0200,
    /// You will map the memory and only write it, front to back, as `memcpy` does. It may be
    /// uncached, which makes reading it very slow.
    VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT = 0x0000_0400,
    /// You will map the memory and read it, or write it in any order. Cached memory is preferred.
    VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT = 0x0000_0800,
    /// Beside one of the two flags above: accepts memory that cannot be mapped, if it suits the
    /// device better. Ask `vmaGetAllocationMemoryProperties`, and if so use a staging buffer.
    VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT = 0x0000_1000,
    /// Looks for a gap that fits tightly.
    VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT = 0x0001_0000,
    /// Takes the gap that is quickest to find.
    VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT = 0x0002_0000,
    /// Takes the lowest gap of a block that fits. This packs best and searches longest.
    VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT = 0x0004_0000,
    /// All the strategy bits.
    VMA_ALLOCATION_CREATE_STRATEGY_MASK = 0x0007_0000,
    VMA_ALLOCATION_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

impl VmaAllocationCreateFlagBits {
    /// Another name for `MIN_MEMORY`.
    pub const VMA_ALLOCATION_CREATE_STRATEGY_BEST_FIT_BIT: Self =
        Self::VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT;
    /// Another name for `MIN_TIME`.
    pub const VMA_ALLOCATION_CREATE_STRATEGY_FIRST_FIT_BIT: Self =
        Self::VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT;
}

/// A combination of `VmaAllocationCreateFlagBits`.
pub type VmaAllocationCreateFlags = VkFlags;

/// Describes the memory that you want. Zero is the default of every member.
///
/// Among the memory types that qualify, the one that misses the fewest preferences wins, then the
/// lowest index. If it is full, the next best is tried.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocationCreateInfo {
    /// Options, host access and strategy.
    pub flags: VmaAllocationCreateFlags,
    /// What the memory is for.
    pub usage: RawVmaMemoryUsage,
    /// Properties that the memory type must have, beyond those that `usage` requires.
    pub requiredFlags: VkMemoryPropertyFlags,
    /// Properties that the memory type should have, beyond those that `usage` prefers.
    pub preferredFlags: VkMemoryPropertyFlags,
    /// One bit for each memory type that may be used; 0 allows all.
    pub memoryTypeBits: u32,
    /// The pool to allocate from, or null for the default pools. A pool fixes the memory type, so
    /// the four members above then play no part in choosing it.
    pub pool: VmaPool,
    /// Any value. It comes back in `VmaAllocationInfo::pUserData`.
    pub pUserData: *mut c_void,
    /// From 0 to 1: how hard the driver should try to keep the memory resident. It applies to
    /// dedicated allocations outside custom pools, given
    /// `VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT`.
    pub priority: f32,
    /// 0, or a power of two that the offset must be a multiple of, beside the resource's alignment.
    #[cfg(not(feature = "abi-3-3"))]
    pub minAlignment: VkDeviceSize,
}

/// Where an allocation lies. Defragmentation changes `deviceMemory`, `offset` and `pMappedData`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocationInfo {
    /// The index of its memory type.
    pub memoryType: u32,
    /// Its block. The allocator owns it, and other allocations may share it.
    pub deviceMemory: VkDeviceMemory,
    /// Where it starts in `deviceMemory`, in bytes. Offsets within a buffer do not include this.
    pub offset: VkDeviceSize,
    /// Its size in bytes: the memory requirement, which may exceed the size of its buffer.
    pub size: VkDeviceSize,
    /// Its first byte while this allocation is mapped, otherwise null.
    pub pMappedData: *mut c_void,
    /// The value from its create info or from `vmaSetAllocationUserData`.
    pub pUserData: *mut c_void,
    /// Its name, or null. The string lives until the allocation is renamed or freed.
    pub pName: *const c_char,
}

/// Where an allocation lies, and in what kind of block.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocationInfo2 {
    /// What `vmaGetAllocationInfo` returns.
    pub allocationInfo: VmaAllocationInfo,
    /// The size of the whole `VkDeviceMemory`, which an API that imports it needs to know.
    pub blockSize: VkDeviceSize,
    /// Whether the allocation has its `VkDeviceMemory` to itself.
    pub dedicatedMemory: VkBool32,
}
