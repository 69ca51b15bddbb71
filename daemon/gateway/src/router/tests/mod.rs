//! The router, driven by lines and a virtual clock. Each refusal has a control that succeeds.

mod admission;
mod bystanders;
mod confirmations;
mod limits;
mod lists;
mod messages;
mod parking;
mod peers;
mod questions;
mod records;
mod replies;
mod resources;
mod rig;
mod simulation;
mod sizes;
mod standing;
mod subscriptions;
mod tasks;
mod timers;
mod visits;
