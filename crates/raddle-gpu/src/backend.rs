//! A GPU as a [`Backend`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use raddle_core::{
    Backend, Boundaries, Buffer, DType, Device, Fold, HostBytes, IndexPlan, Input, Item, MapOp,
    MaskPlan, Partials, Reduce, Result, Scan, SegmentPlan, SegmentReduce, SegmentRows, Sort, View,
};

use crate::drivers::{Argument, Driver, Function, Grid, Pointer, Profile, Program};
use crate::primitives::axes::{reduce as axes, scan};
use crate::primitives::elementwise::map as elementwise;
use crate::primitives::index::{gather, scatter};
use crate::primitives::mask::compress_expand as mask;
use crate::primitives::segments::{plan as segment_plan, tasks as segments};
use crate::runtime::cache::CacheEntry;
use crate::runtime::launch::arguments::Key;
use crate::runtime::launch::sources::Source;
use crate::runtime::memory::block_cache::BlockCache;
use crate::runtime::memory::exports::Handbacks;
use crate::runtime::registry;
use crate::runtime::settings::{blocking, group_size, specialize_from};
use crate::runtime::{exit, lock};

/// A device behind a [`Driver`]. Calls queue their work and return.
pub struct Gpu {
    device: Device,
    driver: Box<dyn Driver>,
    specialize_from: usize,
    leaked: OnceLock<&'static Self>,
    pub(crate) profile: Profile,
    /// The work-items in a group of any built-in kernel.
    pub(crate) group: usize,
    pub(crate) blocks: Mutex<BlockCache>,
    pub(crate) handbacks: Handbacks,
    pub(crate) kernels: Mutex<HashMap<Key, Arc<dyn Function>>>,
    pub(crate) built: Mutex<Vec<(String, &'static Source)>>,
}

impl Gpu {
    /// A backend over `driver`, which lasts as long as the process. [`open`](crate::open) gives
    /// the one that arrays use.
    pub fn new(device: Device, driver: Box<dyn Driver>) -> Result<&'static Self> {
        let profile = driver.profile();
        let gpu: &Self = Box::leak(Box::new(Self {
            device,
            driver,
            specialize_from: specialize_from()?,
            leaked: OnceLock::new(),
            group: 1 << profile.largest_group.min(group_size()?).ilog2(),
            profile,
            blocks: Mutex::default(),
            handbacks: Handbacks::default(),
            kernels: Mutex::default(),
            built: Mutex::default(),
        }));
        Ok(gpu.leaked.get_or_init(|| gpu))
    }

    /// What the device is.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The bytes that are still free, if the driver can tell.
    pub fn free_memory(&self) -> Result<Option<usize>> {
        self.driver()?.free_memory()
    }

    /// The built-in kernels that it has needed so far: each one's definitions, source and name.
    pub fn built_kernels(&self) -> Vec<(String, String, &'static str)> {
        let whole = |(definitions, source): &(String, &Source)| {
            (definitions.clone(), source.parts.concat(), source.name)
        };
        lock(&self.built).iter().map(whole).collect()
    }

    /// What another library needs to reach a view: the driver's name for its block, and an offset.
    pub fn export(&self, view: &View) -> Result<(usize, usize)> {
        let Pointer { block, offset } = Pointer::first(view);
        Ok((self.driver()?.native_handle(block), offset))
    }

    pub(crate) fn leaked(&self) -> &'static Self {
        self.leaked.get().expect("`new` set it")
    }

    /// Every use of the driver or of a lock starts here, as a forked child must touch neither.
    pub(crate) fn driver(&self) -> Result<&dyn Driver> {
        if registry::is_forked() { Err(registry::forked()) } else { Ok(&*self.driver) }
    }

    pub(crate) fn specializes(&self, elements: usize) -> bool {
        elements >= self.specialize_from
    }

    /// Loads a kernel from the disk cache, or else compiles it after the prelude.
    pub(crate) fn build(
        &self,
        definitions: &str,
        program: Program<'_>,
    ) -> Result<Box<dyn Function>> {
        let source = &[definitions, self.profile.prelude, program.source].concat();
        let (driver, program, name) = (self.driver()?, Program { source, ..program }, program.name);
        blocking(|| {
            let _compiling = exit::delay();
            let settings = format!("{:?} {}", program.options, program.reads_types);
            let key: [&str; 4] = [&self.profile.toolchain, name, &settings, source];
            let entry = CacheEntry::new("gpu", &key).filter(|_| !program.has_includes());
            // SAFETY: the entry is whole, and its key has the toolchain.
            let load = |binary: &[u8]| unsafe { driver.load(binary, name) };
            if let Some(function) = entry.as_ref().and_then(|entry| load(&entry.read()?).ok()) {
                return Ok(function);
            }
            let binary = driver.compile(program)?;
            // A cache that cannot be written only costs time.
            let _ = entry.map(|entry| entry.write(&binary));
            load(&binary)
        })
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// `function` must be this device's. There must be an argument of the right size for each
    /// parameter, and with them the kernel must stay inside live blocks of this device.
    pub(crate) unsafe fn launch(
        &self,
        function: &dyn Function,
        grid: Grid,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        self.queue()?;
        let _launching = exit::delay();
        // SAFETY: the caller vouches for the arguments.
        unsafe { function.launch(grid, arguments) }
    }

    pub(crate) fn vector(&self, len: usize, dtype: DType) -> Result<View> {
        View::allocate(self.leaked(), &[len], dtype)
    }

    pub(crate) fn zeros(&self, len: usize, dtype: DType) -> Result<View> {
        let size = raddle_core::checked_size(&[len], dtype)? * dtype.size();
        let layout = raddle_core::Layout::c_order(&[len], dtype.size());
        View::new(Arc::new(self.new_buffer(size, true)?), layout, dtype)
    }

    /// Waits for, and reads, `N` contiguous `int64`.
    pub(crate) fn read<const N: usize>(&self, numbers: &View) -> Result<[i64; N]> {
        let mut bytes = [[0; 8]; N];
        self.download(numbers, bytes.as_flattened_mut())?;
        Ok(bytes.map(i64::from_ne_bytes))
    }

    fn transfer_point(&self, view: &View, bytes: usize) -> Option<Pointer> {
        assert!(view.is_c_contiguous() && bytes == view.size() * view.dtype().size());
        assert_eq!(view.backend().device(), self.device);
        (bytes > 0).then(|| Pointer::first(view))
    }
}

impl Backend for Gpu {
    fn device(&self) -> Device {
        self.device
    }

    fn has_float64(&self) -> bool {
        self.profile.has_float64
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        self.new_buffer(bytes, zeroed)
    }

    fn upload(&self, bytes: HostBytes<'_>, to: &View) -> Result<()> {
        let Some(to) = self.transfer_point(to.as_target()?, bytes.len()) else { return Ok(()) };
        // SAFETY: the view has exactly these bytes.
        blocking(|| unsafe { self.queue()?.upload(bytes, to) })
    }

    fn download(&self, from: &View, bytes: &mut [u8]) -> Result<()> {
        let Some(from) = self.transfer_point(from, bytes.len()) else { return Ok(()) };
        // SAFETY: the view has exactly these bytes.
        blocking(|| unsafe { self.queue()?.download(from, bytes) })
    }

    fn synchronize(&self) -> Result<()> {
        blocking(|| self.queue()?.wait())
    }

    fn empty_cache(&self) {
        // If the device has failed, there is nothing left to give back.
        let _ = self.free_cached_blocks();
    }

    fn copy(&self, from: Input<'_>, to: &View) -> Result<()> {
        elementwise::copy(self, from, to.as_target()?)
    }

    fn fill_where(&self, mask: &View, item: Item, target: &View) -> Result<()> {
        elementwise::fill_where(self, mask, item, target.as_target()?)
    }

    fn arange(&self, start: Item, step: Item, out: &View) -> Result<()> {
        elementwise::arange(self, start, step, out.as_target()?)
    }

    fn map(&self, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()> {
        elementwise::map(self, op, dtype, inputs, out.as_target()?)
    }

    fn reduce(&self, job: &Reduce<'_>) -> Result<Partials> {
        axes::reduce(self, job)
    }

    fn scan(&self, job: &Scan<'_>, out: &View) -> Result<()> {
        scan::scan(self, job, out.as_target()?)
    }

    fn sort(&self, job: &Sort<'_>) -> Result<View> {
        let out = View::allocate(self.leaked(), job.values.shape(), job.result_dtype())?;
        axes::sort_rows(self, job, &out).map(|()| out)
    }

    fn search_sorted(
        &self,
        sorted: &View,
        queries: &View,
        after_equal: bool,
        out: &View,
    ) -> Result<()> {
        axes::search_sorted(self, sorted, queries, after_equal, out.as_target()?)
    }

    fn matmul(&self, a: &View, b: &View, out: &View) -> Result<()> {
        axes::matmul(self, a, b, out.as_target()?)
    }

    fn plan_mask(&self, mask: &View) -> Result<MaskPlan> {
        mask::plan(self, mask)
    }

    fn nonzero(&self, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()> {
        mask::nonzero(self, mask, shape, out.as_target()?)
    }

    fn compress(&self, mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()> {
        mask::move_rows(self, mask::Job::Compress, mask, axes, from, out.as_target()?)
    }

    fn expand(&self, mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
        mask::move_rows(self, mask::Job::Expand, mask, axes, target.as_target()?, values)
    }

    fn check_indices(&self, plan: &IndexPlan<'_>) -> Result<()> {
        gather::check_indices(self, plan)
    }

    fn gather(&self, plan: &IndexPlan<'_>, out: &View) -> Result<()> {
        gather::gather(self, plan, out.as_target()?)
    }

    fn scatter(&self, plan: &IndexPlan<'_>, values: &View, combine: Option<MapOp>) -> Result<()> {
        plan.base().as_target()?;
        scatter::scatter(self, plan, values, combine)
    }

    fn plan_segments(&self, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
        segment_plan::plan(self, boundaries)
    }

    fn group_by_id(&self, ids: &View, count: usize) -> Result<(View, Option<View>)> {
        segment_plan::group_by_id(self, ids, count)
    }

    fn segment_reduce(&self, job: &SegmentReduce<'_>, out: &View) -> Result<()> {
        segments::reduce(self, job, out.as_target()?)
    }

    fn segment_map(&self, rows: &SegmentRows<'_>, places: Option<&View>, out: &View) -> Result<()> {
        segments::spread(self, rows, places, out.as_target()?)
    }

    fn segment_softmax(
        &self,
        rows: &SegmentRows<'_>,
        places: Option<&View>,
        out: &View,
    ) -> Result<()> {
        segments::softmax(self, rows, places, out.as_target()?)
    }

    fn segment_scan(
        &self,
        fold: Fold,
        values: &View,
        segments: &SegmentPlan,
        reverse: bool,
        out: &View,
    ) -> Result<()> {
        segments::scan(self, fold, values, segments, reverse, out.as_target()?)
    }
}
