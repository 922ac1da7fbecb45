//! Launches the built-in kernels.
//!
//! A primitive describes a launch with a [`LaunchBuilder`]. Both the arguments and the C struct that
//! receives them are generated from that description, so the two cannot disagree.
//! `kernels/prelude/base.h` describes the kernel's side.
//!
//! A *specialization parameter* is a field such as a dtype or a rank. For small work it is passed at
//! run time, so that one *general* kernel serves every call. For large work it is compiled in as a
//! constant, which gives a *specialized* kernel. A specialized kernel also has 32-bit indices if
//! those suffice.

mod arguments;
mod builder;
mod definitions;
mod joint_layout;
mod kernel_cache;
pub mod operations;
mod run;
mod source;

pub use builder::{LaunchBuilder, number_for};
pub use joint_layout::{JointAxis, JointLayout, alignment_bits, widest_lanes};
pub use kernel_cache::KernelCache;
pub use source::KernelSource;
pub(crate) use source::kernel_source;
