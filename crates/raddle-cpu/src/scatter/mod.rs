//! Selection by integer arrays.

mod by_region;
pub mod by_stripe;
mod combine;
mod routes;

pub use routes::{check_indices, gather, scatter};
