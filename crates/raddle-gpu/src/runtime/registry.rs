//! Finds devices, and opens each once.

use std::sync::{Mutex, OnceLock};

use raddle_core::{Backend, Device, Error, Result, ensure, error};

use crate::Gpu;
use crate::drivers::{Driver, cuda, opencl};
use crate::runtime::settings::blocking;
use crate::runtime::{exit, lock};

/// The process that started a driver. A forked child has the drivers' state but not their threads.
static OWNER: OnceLock<u32> = OnceLock::new();
static OPENED: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
/// Held while drivers are searched or opened, which some cannot do on two threads at once.
static SEARCH: Mutex<()> = Mutex::new(());

pub(crate) fn is_forked() -> bool {
    OWNER.get().is_some_and(|&owner| owner != std::process::id())
}

pub(crate) fn forked() -> Error {
    error!(
        Device,
        "GPU drivers do not survive fork, and the parent process had started one; \
         start workers with multiprocessing's \"spawn\" or \"forkserver\" method"
    )
}

/// A device and its maker's name for it, or why one or all of a driver's cannot be used.
pub type Found = Result<(Device, String)>;

fn with_drivers<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if is_forked() {
        return Err(forked());
    }
    OWNER.get_or_init(std::process::id);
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
        let nvidia = cuda::count().map(|count| {
            (0..count).map(|number| Ok(cuda::Card::new(number)?.profile.name)).collect()
        });
        let others = opencl::cards()
            .map(|cards| cards.into_iter().map(|card| Ok(card?.profile.name)).collect());
        Ok([list(Device::Cuda, nvidia), list(Device::OpenCl, others)].concat())
    });
    found.unwrap_or_else(|why| vec![Err(why)])
}

/// The devices that this process has opened.
pub fn opened() -> Vec<&'static Gpu> {
    if OWNER.get().is_none() || is_forked() { Vec::new() } else { lock(&OPENED).clone() }
}

/// The GPU of this name.
pub fn open(device: Device) -> Result<&'static Gpu> {
    let existing = || opened().into_iter().find(|gpu| gpu.device() == device);
    let open_new = || {
        let gpu = Gpu::new(device, driver_for(device)?)?;
        lock(&OPENED).push(gpu);
        Ok(gpu)
    };
    let gpu = existing().map_or_else(|| with_drivers(|| existing().map_or_else(open_new, Ok)), Ok);
    gpu.map_err(|why| Error::new(why.kind(), format_args!("there is no {device}: {why}")))
}

fn start_cuda() -> Result<()> {
    ensure!(cuda::count()? > 0, Device, "CUDA found no device");
    Ok(())
}

/// The GPU that another library's CUDA memory is on.
pub fn locate_cuda_memory(address: usize) -> Result<Device> {
    let in_use = opened().into_iter().find_map(|gpu| match gpu.device() {
        Device::Cuda(number) => Some(number),
        _ => None,
    });
    with_drivers(|| {
        start_cuda()?;
        cuda::locate(address, in_use.unwrap_or(0)).map(Device::Cuda)
    })
}

/// The GPU that the calling thread has chosen through another CUDA library, if it has.
pub fn current_cuda_device() -> Result<Option<Device>> {
    with_drivers(|| start_cuda().map(|()| cuda::current().map(Device::Cuda)))
}

/// Waits for another library's stream on a CUDA device.
///
/// # Safety
/// `stream` must be a live stream, or the number of one of CUDA's default streams.
pub unsafe fn wait_for_cuda_stream(device: Device, stream: usize) -> Result<()> {
    let Device::Cuda(number) = device else { return Err(error!(Value, "{device} has no streams")) };
    open(device)?;
    // SAFETY: the caller vouches for the stream.
    blocking(|| unsafe { cuda::wait_for_stream(number, stream) })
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
            Ok(Box::new(cuda::Card::new(check(number, cuda::count()?, "CUDA")?)?.open()?))
        }
        Device::OpenCl(number) => {
            let mut cards = opencl::cards()?;
            Ok(Box::new(cards.swap_remove(check(number, cards.len(), "OpenCL")?)?.open()?))
        }
        _ => Err(error!(Value, "it is not a GPU")),
    }
}
