//! Windows. The functions that it shares with `unix.rs` are documented there.

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::time::Duration;
use core::{mem, ptr};

use ash::vk;
use windows_sys::Win32::Foundation::{CloseHandle, DUPLICATE_SAME_ACCESS, DuplicateHandle, HANDLE};
use windows_sys::Win32::System::Diagnostics::Debug::OutputDebugStringA;
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::SystemInformation::GetTickCount64;
use windows_sys::Win32::System::Threading::{
    ALL_PROCESSOR_GROUPS, AcquireSRWLockExclusive, CONDITION_VARIABLE, CONDITION_VARIABLE_INIT,
    GetActiveProcessorCount, GetCurrentProcess, GetCurrentThreadId, ReleaseSRWLockExclusive,
    SRWLOCK, SRWLOCK_INIT, SleepConditionVariableSRW, WakeAllConditionVariable,
};

/// # Safety
/// `alignment` must be a power of two.
pub unsafe extern "system" fn allocate(
    _: *mut c_void,
    size: usize,
    alignment: usize,
    _: vk::SystemAllocationScope,
) -> *mut c_void {
    // SAFETY: any size is accepted, and callers pass a power of two as the alignment.
    unsafe { libc::aligned_malloc(size, alignment) }
}

/// # Safety
/// `memory` must come from [`allocate`], and may not be used again.
pub unsafe extern "system" fn free(_: *mut c_void, memory: *mut c_void) {
    // SAFETY: the caller promises memory from `allocate` that is not used again.
    unsafe { libc::aligned_free(memory) }
}

#[inline(always)]
pub fn thread_id() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentThreadId() as usize }
}

pub fn now() -> Duration {
    let (mut ticks, mut per_second) = (0, 1);
    // SAFETY: each call writes one integer.
    unsafe {
        QueryPerformanceCounter(&mut ticks);
        QueryPerformanceFrequency(&mut per_second);
    }
    let nanoseconds = ticks % per_second * 1_000_000_000 / per_second;
    Duration::new((ticks / per_second) as u64, nanoseconds as u32)
}

#[inline]
pub fn coarse_now() -> Duration {
    // SAFETY: the call has no preconditions.
    Duration::from_millis(unsafe { GetTickCount64() })
}

pub fn core_count() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) as usize }
}

pub(super) struct RawMonitor {
    mutex: UnsafeCell<SRWLOCK>,
    condition: UnsafeCell<CONDITION_VARIABLE>,
}

impl RawMonitor {
    pub const fn new() -> Self {
        Self {
            mutex: UnsafeCell::new(SRWLOCK_INIT),
            condition: UnsafeCell::new(CONDITION_VARIABLE_INIT),
        }
    }

    pub fn lock(&self) {
        // SAFETY: the mutex is initialised.
        unsafe { AcquireSRWLockExclusive(self.mutex.get()) };
    }

    pub unsafe fn unlock(&self) {
        // SAFETY: the caller holds the mutex.
        unsafe { ReleaseSRWLockExclusive(self.mutex.get()) };
    }

    pub unsafe fn wait(&self, timeout: Duration) -> bool {
        let milliseconds = timeout.as_millis() as u32;
        // SAFETY: the caller holds the mutex.
        unsafe {
            SleepConditionVariableSRW(self.condition.get(), self.mutex.get(), milliseconds, 0) != 0
        }
    }

    pub unsafe fn notify_all(&self) {
        // SAFETY: the condition variable is initialised.
        unsafe { WakeAllConditionVariable(self.condition.get()) };
    }
}

pub fn loaded_vulkan_entry() -> Option<vk::PFN_vkGetInstanceProcAddr> {
    // SAFETY: the names are C strings, the program keeps the loader for as long as it has a
    // device, and Vulkan fixes the symbol's type.
    unsafe {
        let loader = GetModuleHandleA(c"vulkan-1.dll".as_ptr().cast()).as_mut()?;
        let entry = GetProcAddress(loader, c"vkGetInstanceProcAddr".as_ptr().cast())?;
        Some(mem::transmute::<unsafe extern "system" fn() -> isize, vk::PFN_vkGetInstanceProcAddr>(
            entry,
        ))
    }
}

/// Shows text in the output of the debugger, if one is attached.
pub(super) fn write_to_debugger(text: &[u8]) {
    const PIECE_BYTES: usize = 1023;
    for piece in text.chunks(PIECE_BYTES) {
        let mut c_string = [0; PIECE_BYTES + 1];
        c_string[..piece.len()].copy_from_slice(piece);
        // SAFETY: the array ends in NUL.
        unsafe { OutputDebugStringA(c_string.as_ptr()) };
    }
}

/// A second handle to the same object, owned by `process`, or by this one if that is null.
///
/// # Safety
/// `handle`, and `process` unless it is null, must be open.
pub unsafe fn duplicate_handle(handle: HANDLE, process: HANDLE) -> Option<HANDLE> {
    let mut copy = ptr::null_mut();
    // SAFETY: the caller vouches for the handles.
    let succeeded = unsafe {
        let this = GetCurrentProcess();
        let owner = if process.is_null() { this } else { process };
        DuplicateHandle(this, handle, owner, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS)
    };
    (succeeded != 0).then_some(copy)
}

/// # Safety
/// `handle` must be open, and may not be used again.
pub unsafe fn close_handle(handle: HANDLE) {
    // SAFETY: the caller promises an open handle that is not used again.
    unsafe { CloseHandle(handle) };
}
