use std::sync::atomic::{AtomicUsize, Ordering};

/// The outcome of `work` for each item, in their order. The caller's thread is one of the workers.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    at_once: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(taken.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let mut outcomes = std::thread::scope(|scope| {
        // At the user's limit of threads, fewer do the work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
        let others = Vec::from_iter((1..at_once.min(items.len())).map_while(spawn));
        let mut outcomes = worker();
        for other in others {
            outcomes.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outcomes
    });
    outcomes.sort_by_key(|(index, _)| *index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
