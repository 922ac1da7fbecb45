//! Scatters: `x[indices] = values`, and those that combine, such as `add.at`.
//!
//! Writes to one element must happen in index order, so threads divide the target among themselves
//! rather than the indices. `routes` chooses how: by cache-sized region, by stripe, or not at all.

mod by_region;
mod by_stripe;
mod combine;
mod kernel;
mod routes;

pub use routes::scatter;
