//! The names of devices.

use std::fmt;
use std::str::FromStr;

use crate::{Error, error};

/// Where an array's memory lives and its operations run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The host's processors, written `cpu`.
    #[default]
    Cpu,
    /// An NVIDIA GPU, written `cuda:N`.
    Cuda(u32),
    /// An OpenCL device, written `opencl:N` and numbered across platforms.
    OpenCl(u32),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(number) => write!(f, "cuda:{number}"),
            Self::OpenCl(number) => write!(f, "opencl:{number}"),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let (family, number) = name.split_once(':').unwrap_or((name, "0"));
        match (family, number.parse()) {
            ("cpu", Ok(0)) => Ok(Self::Cpu),
            ("cuda", Ok(number)) => Ok(Self::Cuda(number)),
            ("opencl", Ok(number)) => Ok(Self::OpenCl(number)),
            _ => Err(error!(Value, "{name:?} is not a device; write cpu, cuda:N or opencl:N")),
        }
    }
}
