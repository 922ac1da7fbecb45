//! Chooses some rows of each list, at random or by distance.

mod farthest_points;
mod random_rows;

pub use farthest_points::farthest_points;
pub use random_rows::random_rows;
