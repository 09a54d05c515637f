//! Copies data that the host will not look at again.

/// From this size on, data would only push the program's own out of the caches. `memcpy` thinks
/// so too, but only of more than a chunk holds.
#[cfg(target_arch = "x86_64")]
const LARGE: usize = 256 << 10;

/// # Safety
/// `to` must have room for `data`, and not overlap it.
#[inline]
pub unsafe fn write(to: *mut u8, data: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    if data.len() >= LARGE {
        // SAFETY: the caller promises that `to` has room for `data`, and lies apart from it.
        return unsafe { write_past_caches(to, data) };
    }
    // SAFETY: the caller promises that `to` has room for `data`, and lies apart from it.
    unsafe { to.copy_from_nonoverlapping(data.as_ptr(), data.len()) }
}

/// A core's own prefetcher stops at the end of each page. Reading four pages side by side, while
/// the next four are fetched, takes a quarter less time in the benchmark `large-uploads`.
///
/// # Safety
/// That of [`write`].
#[cfg(target_arch = "x86_64")]
unsafe fn write_past_caches(to: *mut u8, data: &[u8]) {
    use core::arch::x86_64::{
        __m128i, _MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
    };
    const LINE: usize = 64;
    const PAGE: usize = 4096;
    const GROUP: usize = 4 * PAGE;

    let (head, rest) = data.split_at((to.addr().wrapping_neg() % LINE).min(data.len()));
    let (groups, tail) = rest.as_chunks::<GROUP>();
    // SAFETY: the three parts are `data`, for which the caller vouches that there is room. The
    // lines are aligned, every x86-64 has SSE2, a prefetch may name any address, and the fence
    // precedes any other access.
    unsafe {
        to.copy_from_nonoverlapping(head.as_ptr(), head.len());
        let write_line = |from: *const u8, to: *mut u8| {
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(GROUP).cast());
            let (from, to) = (from.cast::<__m128i>(), to.cast::<__m128i>());
            let quarters = [0, 1, 2, 3].map(|quarter| _mm_loadu_si128(from.add(quarter)));
            for (quarter, bytes) in quarters.into_iter().enumerate() {
                _mm_stream_si128(to.add(quarter), bytes);
            }
        };
        for (index, group) in groups.iter().enumerate() {
            let (from, to) = (group.as_ptr(), to.add(head.len() + index * GROUP));
            for line in 0..PAGE / LINE {
                for at in [0, 1, 2, 3].map(|page| page * PAGE + line * LINE) {
                    write_line(from.add(at), to.add(at));
                }
            }
        }
        _mm_sfence();
        to.add(data.len() - tail.len()).copy_from_nonoverlapping(tail.as_ptr(), tail.len());
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn a_large_write_changes_its_bytes_and_no_others_at_any_alignment() {
        let mut random = fastrand::Rng::with_seed(1);
        let data: Vec<u8> = (0..LARGE + 200).map(|_| random.u8(1..)).collect();
        for start in 0..64 {
            let data = &data[random.usize(..64)..][..LARGE + random.usize(..128)];
            let mut memory = vec![0; start + data.len() + 64];
            // SAFETY: the vector has the room.
            unsafe { write(memory[start..].as_mut_ptr(), data) };
            let (before, rest) = memory.split_at(start);
            let (written, after) = rest.split_at(data.len());
            assert!(written == data && before.iter().chain(after).all(|&byte| byte == 0));
        }
    }
}
