//! The clock that file times are taken from, which is coarser than the real one.

use std::time::Instant;

use cupel_base::fs::Stamp;

#[derive(Clone, Copy)]
pub(crate) struct Moment {
    file_time: i64,
    pub(super) instant: Instant,
}

pub(super) const SECOND: i64 = 1_000_000_000;

impl Moment {
    pub fn now() -> Moment {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        Moment { file_time: now.tv_sec * SECOND + now.tv_nsec, instant: Instant::now() }
    }

    pub(super) fn a_tick_later(self) -> Moment {
        Moment { file_time: self.file_time + SECOND / 50, ..self }
    }

    /// Whether the file may have been written between this moment and now.
    pub(super) fn may_precede(self, stamp: &Stamp) -> bool {
        let tick = if stamp.ctime_ns % SECOND == 0 { 2 * SECOND } else { 0 };
        // A time far ahead comes from another clock, and says nothing.
        stamp.ctime_ns.saturating_add(tick) >= self.file_time && stamp.ctime_ns < Moment::now().file_time + 2 * SECOND
    }
}
