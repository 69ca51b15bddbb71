//! Kills, full disks, damaged files, old files and input past the limits.

mod chaos;
mod crowd;
mod damage;
mod evidence;
mod formats;
mod interruptions;
pub mod limits;
mod queues;
