//! Linux, Android and macOS.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_void};
use core::time::Duration;
use core::{mem, ptr};

use ash::vk;

#[cfg(target_vendor = "apple")]
const LOADER_NAMES: &[&CStr] = &[c"libvulkan.1.dylib", c"libvulkan.dylib", c"libMoltenVK.dylib"];
#[cfg(not(target_vendor = "apple"))]
const LOADER_NAMES: &[&CStr] = &[c"libvulkan.so.1", c"libvulkan.so"];

/// A `PFN_vkAllocationFunction` on the C library's heap.
///
/// # Safety
/// `alignment` must be a power of two.
pub unsafe extern "system" fn allocate(
    _: *mut c_void,
    size: usize,
    alignment: usize,
    _: vk::SystemAllocationScope,
) -> *mut c_void {
    let mut memory = ptr::null_mut();
    // SAFETY: both accept any size, and `posix_memalign` refuses an alignment that it cannot serve.
    unsafe {
        if alignment <= align_of::<usize>() {
            memory = libc::malloc(size);
        } else if libc::posix_memalign(&mut memory, alignment, size) != 0 {
            return ptr::null_mut();
        }
    }
    memory
}

/// # Safety
/// `memory` must come from [`allocate`], and may not be used again.
pub unsafe extern "system" fn free(_: *mut c_void, memory: *mut c_void) {
    // SAFETY: the caller promises memory from `allocate` that is not used again.
    unsafe { libc::free(memory) }
}

/// A number that no other running thread has, and that is not zero.
#[inline(always)]
pub fn thread_id() -> usize {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    {
        let id;
        // SAFETY: the x86-64 ELF ABI keeps the thread pointer at fs:0. Reading it here spares the
        // fast path a call, and the registers that a call clobbers.
        unsafe {
            core::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, pure, readonly));
        }
        id
    }
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    // SAFETY: `pthread_self` has no preconditions.
    unsafe {
        libc::pthread_self() as usize
    }
}

/// The time since some fixed moment. It never goes back.
pub fn now() -> Duration {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// A clock that is several times quicker to read than [`now`], and may be milliseconds behind.
#[inline]
pub fn coarse_now() -> Duration {
    #[cfg(target_vendor = "apple")]
    return read_clock(libc::CLOCK_MONOTONIC_RAW_APPROX);
    #[cfg(not(target_vendor = "apple"))]
    read_clock(libc::CLOCK_MONOTONIC_COARSE)
}

#[inline]
fn read_clock(clock: libc::clockid_t) -> Duration {
    // SAFETY: zero is a valid `timespec`, and the call only writes one.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn core_count() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).unwrap_or(1)
}

/// A mutex and a condition variable, which do not move once they have been used.
pub(super) struct RawMonitor {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    condition: UnsafeCell<libc::pthread_cond_t>,
    /// Whether `condition` has been set to the monotonic clock, which no static initialiser can do.
    /// It belongs to the mutex.
    #[cfg(not(target_vendor = "apple"))]
    is_monotonic: core::cell::Cell<bool>,
}

impl RawMonitor {
    pub const fn new() -> Self {
        Self {
            mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            condition: UnsafeCell::new(libc::PTHREAD_COND_INITIALIZER),
            #[cfg(not(target_vendor = "apple"))]
            is_monotonic: core::cell::Cell::new(false),
        }
    }

    pub fn lock(&self) {
        // SAFETY: the mutex is initialised.
        let result = unsafe { libc::pthread_mutex_lock(self.mutex.get()) };
        assert!(result == 0);
        #[cfg(not(target_vendor = "apple"))]
        if !self.is_monotonic.replace(true) {
            let mut attributes = mem::MaybeUninit::uninit();
            // SAFETY: this is the first thread to take the mutex, so none has used the condition.
            unsafe {
                libc::pthread_condattr_init(attributes.as_mut_ptr());
                libc::pthread_condattr_setclock(attributes.as_mut_ptr(), libc::CLOCK_MONOTONIC);
                libc::pthread_cond_init(self.condition.get(), attributes.as_ptr());
                libc::pthread_condattr_destroy(attributes.as_mut_ptr());
            }
        }
    }

    /// # Safety
    /// This thread must hold the mutex.
    pub unsafe fn unlock(&self) {
        // SAFETY: the caller holds the mutex.
        unsafe { libc::pthread_mutex_unlock(self.mutex.get()) };
    }

    /// Returns false if `timeout` passed. Setting the time of day makes no difference to it.
    ///
    /// # Safety
    /// This thread must hold the mutex.
    pub unsafe fn wait(&self, timeout: Duration) -> bool {
        #[cfg(target_vendor = "apple")]
        let (wait, limit) = (libc::pthread_cond_timedwait_relative_np, timeout);
        #[cfg(not(target_vendor = "apple"))]
        let (wait, limit) = (libc::pthread_cond_timedwait, now() + timeout);
        // SAFETY: zero is a valid `timespec`, and the caller holds the mutex.
        unsafe {
            let mut time: libc::timespec = mem::zeroed();
            (time.tv_sec, time.tv_nsec) = (limit.as_secs() as _, limit.subsec_nanos() as _);
            wait(self.condition.get(), self.mutex.get(), &time) == 0
        }
    }

    /// # Safety
    /// This thread must hold the mutex, or have held it.
    pub unsafe fn notify_all(&self) {
        // SAFETY: the condition variable is initialised, and only the first `lock` changes it.
        unsafe { libc::pthread_cond_broadcast(self.condition.get()) };
    }
}

/// `vkGetInstanceProcAddr` of a Vulkan loader that the process has already loaded.
///
/// It is looked up by the loader's handle: in the global scope that name may be a variable.
pub fn loaded_vulkan_entry() -> Option<vk::PFN_vkGetInstanceProcAddr> {
    // SAFETY: `RTLD_NOLOAD` runs no new code, and closing only drops the reference just taken:
    // the program keeps the loader for as long as it has a device. Vulkan fixes the symbol's type.
    LOADER_NAMES.iter().find_map(|name| unsafe {
        let loader = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        let entry = libc::dlsym(loader, c"vkGetInstanceProcAddr".as_ptr());
        libc::dlclose(loader);
        mem::transmute::<*mut c_void, Option<vk::PFN_vkGetInstanceProcAddr>>(entry)
    })
}
