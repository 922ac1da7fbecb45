//! Lists the GPUs, opens each one once, and shuts them down.

use std::sync::Mutex;

use raddle_core::{Device, Error, Result, ensure, error};

use crate::drivers::cuda::{self, Cuda};
use crate::drivers::opencl::{self, OpenCl};
use crate::drivers::{Driver, fork};
use crate::lock::lock;
use crate::runtime::Gpu;
use crate::runtime::blocking::blocking;
use crate::runtime::exit;

static OPENED: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
/// Held while a driver is searched or a device is opened. Some drivers cannot do that on two
/// threads at once.
static SEARCH: Mutex<()> = Mutex::new(());

/// A device and its vendor's name for it, or the reason why a device or a whole driver is unusable.
pub type Found = Result<(Device, String)>;

/// Runs a search of the drivers, or the opening of a device, on one thread at a time.
fn with_drivers<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if fork::is_forked() {
        return Err(fork::forked_error());
    }
    fork::note_driver_start();
    blocking(|| {
        let _searching = (lock(&SEARCH), exit::delay());
        work()
    })
}

/// Looks for the devices of both drivers, without opening any.
pub fn search() -> Vec<Found> {
    let list = |family: fn(u32) -> Device, names: Result<Vec<Result<String>>>| match names {
        Ok(names) => (0..).zip(names).map(|(number, name)| Ok((family(number), name?))).collect(),
        Err(why) => vec![Err(why)],
    };
    let found = with_drivers(|| {
        let nvidia = cuda::device::count().map(|count| {
            (0..count)
                .map(|number| Ok(cuda::device::DeviceInfo::new(number)?.profile.name))
                .collect()
        });
        let others = opencl::device::devices()
            .map(|devices| devices.into_iter().map(|device| Ok(device?.profile.name)).collect());
        Ok([list(Device::Cuda, nvidia), list(Device::OpenCl, others)].concat())
    });
    found.unwrap_or_else(|why| vec![Err(why)])
}

/// The devices that this process has opened.
pub fn opened() -> Vec<&'static Gpu> {
    if fork::owns_drivers() { lock(&OPENED).clone() } else { Vec::new() }
}

/// Returns the back end for a GPU, which is opened on the first call.
pub fn open(device: Device) -> Result<&'static Gpu> {
    let existing = || opened().into_iter().find(|gpu| gpu.device == device);
    let open_new = || {
        let gpu = Gpu::new(device, driver_for(device)?)?;
        lock(&OPENED).push(gpu);
        Ok(gpu)
    };
    let gpu = existing().map_or_else(|| with_drivers(|| existing().map_or_else(open_new, Ok)), Ok);
    gpu.map_err(|why| Error::new(why.kind(), format_args!("there is no {device}: {why}")))
}

/// Waits until the drivers are idle. Call this before exiting if other threads may still be using a
/// GPU. Afterwards, any thread that tries to compile or launch a kernel blocks forever.
pub fn shut_down() {
    if fork::is_forked() {
        return;
    }
    exit::close_drivers();
    for gpu in opened() {
        // The process is ending, so there is no caller to report a failure to.
        let _ = gpu.driver().and_then(|driver| driver.wait());
    }
}

fn start_cuda() -> Result<()> {
    ensure!(cuda::device::count()? > 0, Device, "CUDA found no device");
    Ok(())
}

/// Returns the GPU that holds an address from another CUDA library.
pub fn locate_cuda_memory(address: usize) -> Result<Device> {
    let in_use = opened().into_iter().find_map(|gpu| match gpu.device {
        Device::Cuda(number) => Some(number),
        _ => None,
    });
    with_drivers(|| {
        start_cuda()?;
        cuda::interop::locate(address, in_use.unwrap_or(0)).map(Device::Cuda)
    })
}

/// Returns the GPU that another CUDA library has made current on the calling thread, if any.
pub fn current_cuda_device() -> Result<Option<Device>> {
    with_drivers(|| start_cuda().map(|()| cuda::interop::current().map(Device::Cuda)))
}

/// Waits for another library's stream on a CUDA device.
///
/// # Safety
/// `stream` must be a live stream, or the number of one of CUDA's default streams.
pub unsafe fn wait_for_cuda_stream(device: Device, stream: usize) -> Result<()> {
    let Device::Cuda(number) = device else { return Err(error!(Value, "{device} has no streams")) };
    open(device)?;
    // SAFETY: the caller guarantees that the stream is live.
    blocking(|| unsafe { cuda::interop::wait_for_stream(number, stream) })
}

fn driver_for(device: Device) -> Result<Box<dyn Driver>> {
    let check = |number: u32, count: usize, driver: &str| {
        ensure!(
            count > 0,
            Device,
            "{driver} found no device; check that the GPU's driver is loaded and the GPU is visible"
        );
        ensure!(
            (number as usize) < count,
            Device,
            "{driver} numbers its devices 0 to {}; raddle.devices() lists them",
            count - 1
        );
        Ok::<_, Error>(number as usize)
    };
    match device {
        Device::Cuda(number) => {
            let number = check(number, cuda::device::count()?, "CUDA")?;
            Ok(Box::new(Cuda::open(cuda::device::DeviceInfo::new(number)?)?))
        }
        Device::OpenCl(number) => {
            let mut devices = opencl::device::devices()?;
            let number = check(number, devices.len(), "OpenCL")?;
            Ok(Box::new(OpenCl::open(devices.swap_remove(number)?)?))
        }
        _ => Err(error!(Value, "{device} is not a GPU")),
    }
}
