//! Runs the C that raddle's compiler generates from a Python kernel.

use std::sync::OnceLock;

use raddle_core::{DType, Result, View, ensure};

use super::RawKernel;
use crate::drivers::{Argument, Grid, Pointer, Program};
use crate::runtime::Gpu;

/// A Python kernel, compiled for one GPU. Its C function is named `run`, and takes a pointer to
/// each array's block, a pointer to three `int64` for a failed check, and a struct of numbers.
pub struct GeneratedKernel {
    source: String,
    kernel: RawKernel,
    /// The same source, compiled with few enough registers for the device's largest group. It is
    /// built only when a launch asks for a group that is too large for `kernel`.
    register_limited: OnceLock<RawKernel>,
    specialized: Option<Box<Specialized>>,
    /// The shared memory that each launch gives a group, besides what the source declares.
    dynamic_shared_bytes: usize,
}

/// A faster form of a kernel, which is compiled when the first large launch needs it.
struct Specialized {
    source: String,
    /// How many of the launch's work-items each of the device's work-items runs.
    items: usize,
    kernel: OnceLock<GeneratedKernel>,
}

/// The most work-items, and the greatest length, that a specialized kernel can take.
/// `python/raddle/_compiler/gpu/specialization.py` has the same number.
const NARROW_LIMIT: usize = 1 << 30;

/// Whether a `u32` can count the elements from the start of the block to each of the view's. The
/// source treats the two parts of a complex number as elements.
fn is_narrow(view: &View) -> bool {
    let size = view.dtype().real_part().size();
    view.shape().iter().all(|&len| len <= NARROW_LIMIT)
        && view.buffer().byte_len() / size <= u32::MAX as usize
        && view.layout().offset().unsigned_abs().is_multiple_of(size)
        && view.strides().iter().all(|stride| stride.unsigned_abs().is_multiple_of(size))
}

fn compile(gpu: &'static Gpu, source: &str, limits_registers: bool) -> Result<RawKernel> {
    let definitions = format!(
        "#define GROUP {}\n#define HAS_ATOMICS_64 {}\n#define LIMIT_REGISTERS {}\n",
        gpu.group_size,
        u8::from(gpu.profile.has_atomics_64),
        u8::from(limits_registers)
    );
    RawKernel::with_definitions(gpu, &definitions, Program::generated(source, "run"))
}

impl GeneratedKernel {
    /// Compiles a source that may use the whole prelude, including the part for raddle's own
    /// kernels.
    pub fn new(gpu: &'static Gpu, source: &str) -> Result<Self> {
        Ok(Self {
            source: source.into(),
            kernel: compile(gpu, source, false)?,
            register_limited: OnceLock::new(),
            specialized: None,
            dynamic_shared_bytes: 0,
        })
    }

    /// Gives each group this much memory for the source's `extern __shared__` array. Only CUDA has
    /// such arrays, and needs them above 48 KiB.
    pub fn with_dynamic_shared_bytes(self, dynamic_shared_bytes: usize) -> Self {
        Self { dynamic_shared_bytes, ..self }
    }

    /// Adds a source with the same effect, for large launches whose numbers fit in 32 bits. Each of
    /// its work-items does the work of `items`.
    pub fn specialized(self, source: String, items: usize) -> Self {
        let specialized = Specialized { source, items, kernel: OnceLock::new() };
        Self { specialized: Some(Box::new(specialized)), ..self }
    }

    /// Returns the form of the kernel for a launch, and the `items` of that form.
    fn form_for(&self, count: usize, arrays: &[&View]) -> Result<(&Self, usize)> {
        let gpu = self.kernel.gpu;
        let suits = || {
            gpu.specializes(count) && count <= NARROW_LIMIT && arrays.iter().copied().all(is_narrow)
        };
        let Some(own) = self.specialized.as_ref().filter(|_| suits()) else { return Ok((self, 1)) };
        if own.kernel.get().is_none() {
            // As in `for_group`, compiling inside `get_or_init` could deadlock.
            let _ = own.kernel.set(Self::new(gpu, &own.source)?);
        }
        Ok(own.kernel.get().map_or((self, 1), |kernel| (kernel, own.items)))
    }

    /// The size of a work-group, unless a launch asks for another.
    pub fn default_group_size(&self) -> usize {
        self.kernel.gpu.group_size.min(self.kernel.largest_group())
    }

    fn for_group(&self, size: usize) -> Result<&RawKernel> {
        let (gpu, mut kernel) = (self.kernel.gpu, &self.kernel);
        if size > kernel.largest_group() && size <= gpu.profile.largest_group {
            if self.register_limited.get().is_none() {
                // Compiling releases the interpreter's lock, so doing it inside `get_or_init` could
                // deadlock.
                let _ = self.register_limited.set(compile(gpu, &self.source, true)?);
            }
            kernel = self.register_limited.get().unwrap_or(kernel);
        }
        let most = kernel.largest_group();
        ensure!(
            size <= most,
            Value,
            "a group of {size} work-items exceeds the device's limit of {most}"
        );
        Ok(kernel)
    }

    /// Queues `count` work-items along one dimension, in groups of `group_size` or of a default
    /// size. If `is_checked`, waits for the kernel. If one of its run-time checks then failed,
    /// returns that check's number, the bad index and the axis length.
    ///
    /// # Safety
    /// The arrays and numbers must be those that the source was generated for.
    pub unsafe fn launch(
        &self,
        count: usize,
        group_size: Option<usize>,
        arrays: &[&View],
        numbers: &[i64],
        is_checked: bool,
    ) -> Result<Option<[i64; 3]>> {
        let gpu = self.kernel.gpu;
        gpu.driver()?;
        let (form, items) = self.form_for(count, arrays)?;
        let size = group_size.unwrap_or(form.default_group_size());
        let (kernel, groups) = (form.for_group(size)?, count.div_ceil(size * items));
        ensure!(
            groups <= i32::MAX as usize,
            Value,
            "{groups} groups exceed the limit of {}",
            i32::MAX
        );
        let fault_record = is_checked.then(|| gpu.zeros(3, DType::Int64)).transpose()?;
        let blocks = arrays
            .iter()
            .copied()
            .map(Some)
            .chain([fault_record.as_ref()])
            .map(|view| view.map_or(0, |view| view.buffer().address()));
        let numbers: Vec<u8> = numbers.iter().flat_map(|number| number.to_ne_bytes()).collect();
        let arguments: Vec<_> = blocks
            .map(|block| Argument::Pointer(Pointer { block, offset: 0 }))
            .chain([Argument::Value(&numbers)])
            .chain(Some(self.dynamic_shared_bytes).filter(|&bytes| bytes > 0).map(Argument::Shared))
            .collect();
        let grid = Grid { groups: [groups, 1, 1], group_size: [size, 1, 1] };
        // SAFETY: the caller guarantees that the source was generated for these arguments.
        unsafe { gpu.enqueue(&**kernel.kernel, grid, &arguments)? };
        let fault =
            fault_record.map(|fault_record| gpu.read_i64s::<3>(&fault_record)).transpose()?;
        Ok(fault
            .filter(|&[check, ..]| check != 0)
            .map(|[check, index, len]| [check - 1, index, len]))
    }
}
