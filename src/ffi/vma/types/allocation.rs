//! How an allocation is requested and described.

use core::ffi::{c_char, c_void};

use super::VmaPool;
use crate::ffi::vulkan::*;

/// Says what memory is for, so that the allocator can choose a memory type.
///
/// Start with `VMA_MEMORY_USAGE_AUTO`. If the host will map the memory, also set
/// `VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT` or
/// `VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT`.
///
/// The three `AUTO` values look at the usage flags of the buffer or image. Unless you name a custom
/// pool, they therefore work only in functions that take the resource's create info.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaMemoryUsage {
    /// No preference: only `requiredFlags` and `preferredFlags` choose the memory type.
    VMA_MEMORY_USAGE_UNKNOWN = 0,
    /// Prefers device-local memory.
    VMA_MEMORY_USAGE_GPU_ONLY = 1,
    /// Requires host-visible, coherent memory.
    VMA_MEMORY_USAGE_CPU_ONLY = 2,
    /// Requires host-visible memory and prefers it device-local.
    VMA_MEMORY_USAGE_CPU_TO_GPU = 3,
    /// Requires host-visible memory and prefers it host-cached.
    VMA_MEMORY_USAGE_GPU_TO_CPU = 4,
    /// Avoids device-local memory.
    VMA_MEMORY_USAGE_CPU_COPY = 5,
    /// Requires lazily allocated memory, which tiled GPUs offer for transient attachments. The
    /// allocation is always dedicated.
    VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED = 6,
    /// Chooses from the resource's usage flags and the `HOST_ACCESS` flags. Without a `HOST_ACCESS`
    /// flag it prefers device-local memory, which you should not expect to be able to map.
    VMA_MEMORY_USAGE_AUTO = 7,
    /// Like `VMA_MEMORY_USAGE_AUTO`, but prefers device-local memory also for a buffer that the
    /// host writes and the GPU only copies from.
    VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE = 8,
    /// Like `VMA_MEMORY_USAGE_AUTO`, but does not prefer device-local memory. Use it to leave video
    /// memory to resources that need it more.
    VMA_MEMORY_USAGE_AUTO_PREFER_HOST = 9,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMA_MEMORY_USAGE_MAX_ENUM = 0x7FFF_FFFF,
}

pub type RawVmaMemoryUsage = u32;

/// Options of one allocation.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaAllocationCreateFlagBits {
    /// Gives the allocation a `VkDeviceMemory` of its own, which goes back to the driver when the
    /// allocation is freed. This suits large render targets that are recreated at other sizes.
    VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT = 0x0000_0001,
    /// Uses only blocks that already exist. If none has room, the call fails with
    /// `VK_ERROR_OUT_OF_DEVICE_MEMORY` instead of calling `vkAllocateMemory`.
    VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT = 0x0000_0002,
    /// Keeps the allocation mapped for its whole life, at `VmaAllocationInfo::pMappedData`. You
    /// need not map or unmap it. The flag does not ask for host-visible memory, which the
    /// `HOST_ACCESS` flags do; in memory that is not host-visible, the pointer is null.
    VMA_ALLOCATION_CREATE_MAPPED_BIT = 0x0000_0004,
    /// Treats `pUserData` as a null-terminated string, and copies it as the allocation's name, as
    /// `vmaSetAllocationName` does. The allocation's user data is then null.
    VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT = 0x0000_0020,
    /// Allocates from a second stack, which grows down from the end of the block. This needs a pool
    /// with `VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT` and a `maxBlockCount` of 1.
    VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT = 0x0000_0040,
    /// Creates the resource and its allocation, but does not bind them. Do that yourself with
    /// `vmaBindBufferMemory2` or `vmaBindImageMemory2`, for example to pass a `pNext` chain.
    VMA_ALLOCATION_CREATE_DONT_BIND_BIT = 0x0000_0080,
    /// Takes no new memory from the driver if that would put the heap over its budget. The next
    /// best memory type is tried instead, and if none is left the call fails with
    /// `VK_ERROR_OUT_OF_DEVICE_MEMORY`. Room in existing blocks is still used.
    VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT = 0x0000_0100,
    /// Says that you will bind other resources to this memory too. The allocator then never tells
    /// the driver that the memory is dedicated to one resource, which would forbid that.
    VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT = 0x0000_0200,
    /// Says that the host will map the memory and only write it, from front to back, as `memcpy`
    /// does. With an `AUTO` usage this gives host-visible memory that may be uncached, which makes
    /// reading it very slow. Use it for staging buffers and for data that changes every frame.
    VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT = 0x0000_0400,
    /// Says that the host will map the memory and read it, or write it in any order. With an `AUTO`
    /// usage this gives host-visible memory, cached if possible. Use it for reading data back.
    VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT = 0x0000_0800,
    /// Together with one of the other two `HOST_ACCESS` flags, accepts memory that cannot be mapped
    /// if the GPU works faster with it. Check the result with `vmaGetAllocationMemoryProperties`,
    /// and copy through a staging buffer if it is not host-visible.
    VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT = 0x0000_1000,
    /// Looks for a free range that the allocation fits tightly, to waste little memory.
    VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT = 0x0001_0000,
    /// Takes the free range that is quickest to find.
    VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT = 0x0002_0000,
    /// Takes the free range with the lowest offset in its block. This packs allocations most
    /// closely, and takes the longest to search.
    VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT = 0x0004_0000,
    /// All the strategy bits.
    VMA_ALLOCATION_CREATE_STRATEGY_MASK = 0x0007_0000,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMA_ALLOCATION_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

impl VmaAllocationCreateFlagBits {
    /// Another name for `VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT`.
    pub const VMA_ALLOCATION_CREATE_STRATEGY_BEST_FIT_BIT: Self =
        Self::VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT;
    /// Another name for `VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT`.
    pub const VMA_ALLOCATION_CREATE_STRATEGY_FIRST_FIT_BIT: Self =
        Self::VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT;
}

/// A combination of `VmaAllocationCreateFlagBits`.
pub type VmaAllocationCreateFlags = VkFlags;

/// Describes the memory that you want. Zero the struct and set `usage`; most allocations need
/// nothing more than that and `flags`.
///
/// Of the memory types that meet all requirements, the allocator chooses the one that misses the
/// fewest preferences, and among equals the one with the lowest index. If that type has no room,
/// the next best is tried.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocationCreateInfo {
    /// Options, including how the host will access the memory.
    pub flags: VmaAllocationCreateFlags,
    /// What the memory is for. `VMA_MEMORY_USAGE_AUTO` suits most resources.
    pub usage: RawVmaMemoryUsage,
    /// Properties that the memory type must have, beyond those that `usage` requires.
    pub requiredFlags: VkMemoryPropertyFlags,
    /// Properties that the memory type should have, beyond those that `usage` prefers.
    pub preferredFlags: VkMemoryPropertyFlags,
    /// A mask in which bit i allows memory type i; 0 allows all. The resource's own requirements
    /// apply as well.
    pub memoryTypeBits: u32,
    /// The custom pool to allocate from, or null for the default pools. A pool has one memory type,
    /// so `usage`, `requiredFlags`, `preferredFlags` and `memoryTypeBits` then do not choose it.
    pub pool: VmaPool,
    /// Any value, such as a pointer to your own object. It comes back in
    /// `VmaAllocationInfo::pUserData`.
    pub pUserData: *mut c_void,
    /// How hard the driver should try to keep the memory in video memory, from 0 to 1. It has an
    /// effect only on dedicated allocations outside custom pools, and only with
    /// `VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT`.
    pub priority: f32,
    /// A power of two that the allocation's offset must be a multiple of, or 0. The alignment that
    /// the resource requires applies as well.
    #[cfg(not(feature = "abi-3-3"))]
    pub minAlignment: VkDeviceSize,
}

/// Where an allocation is, at the time of the call that filled this struct.
///
/// If defragmentation moves the allocation, `deviceMemory`, `offset` and `pMappedData` change.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocationInfo {
    /// The index of the allocation's memory type.
    pub memoryType: u32,
    /// The memory that contains the allocation. The allocator owns it, and other allocations may
    /// share it, so do not free or map it yourself.
    pub deviceMemory: VkDeviceMemory,
    /// Where the allocation starts in `deviceMemory`, in bytes. Do not add this to offsets within a
    /// buffer, which count from the buffer's own start.
    pub offset: VkDeviceSize,
    /// The allocation's size in bytes. This is the size that Vulkan requires for the resource,
    /// which may exceed the size that a buffer was created with.
    pub size: VkDeviceSize,
    /// A pointer to the allocation's first byte while the allocation is mapped, and otherwise null.
    pub pMappedData: *mut c_void,
    /// The value from `VmaAllocationCreateInfo` or `vmaSetAllocationUserData`.
    pub pUserData: *mut c_void,
    /// The allocation's name, or null if it has none. The library owns the string, which is valid
    /// until the allocation is renamed or freed.
    pub pName: *const c_char,
}

/// `VmaAllocationInfo`, and facts about the `VkDeviceMemory` that contains the allocation.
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
