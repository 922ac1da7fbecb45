//! Scatters: `x[indices] = values`, and those that combine, such as `add.at`.
//!
//! The result must be as if the rows were written in index order. Where that order matters, threads
//! divide the target among themselves. Where it does not, they can divide the indices instead.
//! `routes` lists the ways, and `costs` estimates which is fastest.

mod buckets;
mod combine;
mod costs;
mod kernel;
mod last_writes;
mod partitioned;
mod payloads;
mod private_copies;
mod routes;
mod sample;
mod undo;

pub use routes::scatter;
