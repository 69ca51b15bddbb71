//! How mcpctl's own processes take memory from the kernel, and give it back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

use rustix::mm::{
    Advice, MapFlags, MremapFlags, ProtFlags, madvise, mmap_anonymous, mremap, munmap,
};

const HUGE_PAGE: usize = 2 << 20;
/// Below this, the unused end of a huge page would be too large a share.
const LARGE: usize = 2 * HUGE_PAGE;
const LEAST_PAGE: usize = 4 << 10;

/// The system's allocator, except that large blocks ask for huge pages. With small ones, page faults
/// are the largest cost of a long message.
pub struct Heap;

/// The length of the block's own mapping, if it has one. The kernel aligns those of whole huge pages.
fn mapped(size: usize, align: usize) -> Option<usize> {
    (size >= LARGE && align <= LEAST_PAGE).then(|| size.next_multiple_of(HUGE_PAGE))
}

fn map(length: usize) -> *mut u8 {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel chooses a place that nothing uses, and the advice changes no content.
    unsafe {
        let block = mmap_anonymous(null_mut(), length, access, MapFlags::PRIVATE);
        // A kernel without huge pages refuses this, and the block serves as it is.
        let _ = block.and_then(|block| madvise(block, length, Advice::LinuxHugepage));
        block.map_or(null_mut(), |block| block.cast())
    }
}

// SAFETY: a block's layout alone decides whether it is a mapping or the system's, so each goes back
// to where it came from. A mapping is zeroed, aligned to a page, and no shorter than was asked.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the system's allocator needs.
        mapped(layout.size(), layout.align()).map_or_else(|| unsafe { System.alloc(layout) }, map)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        mapped(layout.size(), layout.align())
            .map_or_else(|| unsafe { System.alloc_zeroed(layout) }, map)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was made here with this layout, and is no longer used.
        unsafe {
            match mapped(layout.size(), layout.align()) {
                Some(length) => drop(munmap(block.cast(), length)),
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block was made here with this layout, and the caller vouches for the new size.
        // A new block cannot overlap it, and both hold the bytes that are copied.
        unsafe {
            match [layout.size(), size].map(|size| mapped(size, layout.align())) {
                [None, None] => System.realloc(block, layout, size),
                [Some(old), Some(new)] => mremap(block.cast(), old, new, MremapFlags::MAYMOVE)
                    .map_or(null_mut(), |moved| moved.cast()),
                _ => {
                    let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    new
                }
            }
        }
    }
}

/// Hands the allocator's free pages back to the kernel, which glibc does not do after a burst.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// glibc gives threads heaps of their own, and does not hand back the free end of those.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a number that the allocator reads when a thread first allocates.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static HEAP: Heap = Heap;

    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_and_shrinks_across_the_limit() {
        let pattern = Vec::from_iter((0..251).cycle().take(5 * LARGE));
        let mut block: Vec<u8> = Vec::new();
        for size in
            [9, LARGE - 1, LARGE, LARGE + 1, 5 * LARGE, 2 * LARGE - 1, LARGE - 1, 3 * LARGE, 1]
        {
            block.truncate(size);
            block.shrink_to_fit();
            block.reserve_exact(size - block.len());
            block.extend_from_slice(&pattern[block.len()..size]);
            assert!(block == pattern[..size], "{size}");
        }
        assert!(!vec![0u8; LARGE].iter().any(|byte| *byte != 0));
    }
}
