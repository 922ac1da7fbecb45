//! Neighbour lists of points. Results are exact, and the same on every device.

mod cell;
mod images;
mod points;
mod sampling;
mod search;

pub use self::cell::Cell;
pub use self::points::Points;
pub use self::sampling::{farthest_points, sample};
pub use self::search::Search;
