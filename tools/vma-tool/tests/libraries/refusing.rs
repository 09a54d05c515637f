//! A shared library with VMA's API and none of our additions, which refuses every resource.

const SUCCESS: i32 = 0;
const OUT_OF_DEVICE_MEMORY: i32 = -2;

/// In C's convention a function may ignore its arguments, and a caller the result.
macro_rules! export {
    ($result:expr => $($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            $result
        }
    )*};
}

export!(SUCCESS => vmaCreateAllocator, vmaDestroyAllocator, vmaSetCurrentFrameIndex);
export!(OUT_OF_DEVICE_MEMORY => vmaCreateBuffer, vmaCreateImage);
export!(SUCCESS => vmaDestroyBuffer, vmaDestroyImage, vmaMapMemory);
#[cfg(not(incomplete))]
export!(SUCCESS => vmaUnmapMemory);
