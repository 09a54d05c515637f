//! The budget callback, which lets you free memory when a heap fills up, before a request fails.

use core::ffi::c_void;
use core::mem;

use super::structure::VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO;
use crate::ffi::boundary::{enter, required, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{BudgetEvent, Pressure, Watcher};

/// How urgent it is to free memory in a heap.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxBudgetPressure {
    /// The heap's usage, plus any request, is above the callback's threshold but within the budget.
    /// The request goes ahead even if you free nothing.
    VMAX_BUDGET_PRESSURE_NEAR = 0,
    /// The heap's usage, plus any request, is above the budget. The request is still tried if you
    /// free nothing.
    VMAX_BUDGET_PRESSURE_OVER = 1,
    /// The request has been refused by the driver, by a heap size limit, or because of its
    /// `VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT`. Unless you free memory, it tries another memory
    /// type or fails.
    VMAX_BUDGET_PRESSURE_EXHAUSTED = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_BUDGET_PRESSURE_MAX_ENUM = 0x7FFF_FFFF,
}

/// Tells a budget callback which heap is short of memory, and by how much.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBudgetEvent {
    /// How urgent it is to free memory.
    pub pressure: VmaxBudgetPressure,
    /// The index of the heap, in `VkPhysicalDeviceMemoryProperties::memoryHeaps`.
    pub heapIndex: u32,
    /// The bytes of the heap that are in use, without the request, as in `VmaBudget::usage`.
    pub usage: VkDeviceSize,
    /// The bytes of the heap that the program can use, as in `VmaBudget::budget`.
    pub budget: VkDeviceSize,
    /// The size of the new device memory that a request needs, or 0 if the call comes from
    /// `vmaSetCurrentFrameIndex`.
    pub requestedBytes: VkDeviceSize,
    /// The bytes by which `usage` plus `requestedBytes` exceeds the threshold. With
    /// `VMAX_BUDGET_PRESSURE_EXHAUSTED`, it is at least `requestedBytes`.
    pub bytesToFree: VkDeviceSize,
}

/// A function of yours that may free memory in the heap `pEvent->heapIndex`. Return `VK_TRUE` if
/// you freed some. The request is then tried again, and the function is called again if that was
/// not enough.
///
/// `pEvent` is valid only during the call. `pUserData` is that of the `VmaxBudgetCallbackInfo`.
///
/// It runs inside the call that needs memory, on that call's thread, so several threads may be in
/// it at once. No lock of the library is held, so it may free, wait and allocate. Its own
/// allocations do not call it again. Memory that it gives to a `Later` function is freed too late
/// to help the request.
pub type PFN_vmaxBudgetFunction = Option<
    unsafe extern "system" fn(
        allocator: VmaAllocator,
        pEvent: *const VmaxBudgetEvent,
        pUserData: *mut c_void,
    ) -> VkBool32,
>;

/// Describes a budget callback, for `vmaxSetBudgetCallback`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBudgetCallbackInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The fraction of a heap's budget above which the callback is called. It must be between 0 and
    /// 1, and 0 means 0.9.
    pub threshold: f32,
    /// The function to call. It must not be null.
    pub pfnCallback: PFN_vmaxBudgetFunction,
    /// Any value. It is passed to `pfnCallback`.
    pub pUserData: *mut c_void,
}

unsafe fn notify(watcher: &Watcher, allocator: *mut c_void, event: &BudgetEvent) -> bool {
    use VmaxBudgetPressure::*;
    let event = VmaxBudgetEvent {
        pressure: match event.pressure {
            Pressure::Near => VMAX_BUDGET_PRESSURE_NEAR,
            Pressure::Over => VMAX_BUDGET_PRESSURE_OVER,
            Pressure::Exhausted => VMAX_BUDGET_PRESSURE_EXHAUSTED,
        },
        heapIndex: event.heap,
        usage: event.usage,
        budget: event.budget,
        requestedBytes: event.requested,
        bytesToFree: event.to_free,
    };
    let callback = mem::transmute::<*const (), PFN_vmaxBudgetFunction>(watcher.callback);
    callback.is_some_and(|callback| callback(allocator.cast(), &event, watcher.user_data) != 0)
}

/// Sets the allocator's budget callback, in place of any earlier one. A null `pInfo` removes it.
///
/// The callback is called when a request needs new device memory that would take a heap past the
/// threshold, and when such memory is refused. `vmaSetCurrentFrameIndex` also calls it for each
/// heap that is past the threshold. The heap's empty blocks are released first. A request that
/// finds room in an existing block never calls it.
///
/// Calls that are under way on other threads may still use the old callback and its `pUserData`
/// after this function returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSetBudgetCallback(
    allocator: VmaAllocator,
    pInfo: *const VmaxBudgetCallbackInfo,
) -> VkResult {
    enter("vmaxSetBudgetCallback", allocator, |allocator, _| {
        if pInfo.is_null() {
            return allocator.set_watcher(None);
        }
        let info = tagged!(pInfo, VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO)?;
        allocator.set_watcher(Some(Watcher {
            threshold: info.threshold,
            notify: |watcher, allocator, event| notify(watcher, allocator, event),
            callback: required!(pfnCallback, info.pfnCallback)? as *const (),
            user_data: info.pUserData,
        }))
    })
}
