//! Tests a device without `float64`, simulated by a driver that hides that feature of `opencl:0`.

use raddle_core::{Backend, DType, Device, ErrorKind, HostBytes, Input, Item, MapOp, Result, View};
use raddle_gpu::{Driver, Gpu, LoadedKernel, OpenCl, Pointer, Profile, Program};

struct Modest(OpenCl);

impl Driver for Modest {
    fn profile(&self) -> Profile {
        Profile { has_float64: false, has_atomics_64: false, ..self.0.profile() }
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        self.0.allocate(bytes)
    }

    unsafe fn free(&self, block: usize) {
        // SAFETY: the caller meets this method's contract, which is also the wrapped method's.
        unsafe { self.0.free(block) }
    }

    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()> {
        // SAFETY: the caller meets this method's contract, which is also the wrapped method's.
        unsafe { self.0.zero(at, bytes) }
    }

    unsafe fn upload(&self, bytes: HostBytes<'_>, to: Pointer) -> Result<()> {
        // SAFETY: the caller meets this method's contract, which is also the wrapped method's.
        unsafe { self.0.upload(bytes, to) }
    }

    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller meets this method's contract, which is also the wrapped method's.
        unsafe { self.0.download(from, bytes) }
    }

    fn compile(&self, program: Program<'_>) -> Result<Vec<u8>> {
        assert!(program.source.contains("typedef double f64;"));
        let source = &program.source.replace("typedef double f64;", "");
        self.0.compile(Program { source, ..program })
    }

    unsafe fn load(&self, binary: &[u8], name: &str) -> Result<Box<dyn LoadedKernel>> {
        // SAFETY: the caller meets this method's contract, which is also the wrapped method's.
        unsafe { self.0.load(binary, name) }
    }

    fn wait(&self) -> Result<()> {
        self.0.wait()
    }
}

#[test]
fn it_computes_in_float32_and_refuses_float64() -> Result<()> {
    let driver = match OpenCl::new(0) {
        Err(why) if std::env::var_os("RADDLE_TEST_REQUIRE_TOOLS").is_none() => {
            eprintln!("skipped: {why}");
            return Ok(());
        }
        driver => driver?,
    };
    let gpu = Gpu::new(Device::OpenCl(0), Box::new(Modest(driver)))?;
    let [narrow, wide] =
        [DType::BFloat16, DType::Float64].map(|dtype| View::allocate(gpu, &[], dtype));
    let (narrow, wide) = (narrow?, wide?);
    let inputs = [Item::new(3_i64), Item::new(0.5_f32)].map(Input::Item);
    gpu.map(MapOp::Add, DType::Float32, &inputs, &narrow)?;
    let mut sum = Item::zero(DType::BFloat16);
    gpu.download(&narrow, sum.bytes_mut())?;
    assert_eq!(sum.get::<f32>(), 3.5);

    // Storing a `float64` needs no arithmetic, so it works. Casting one is refused.
    gpu.copy(Input::Item(Item::new(1.5)), &wide)?;
    let refusal = gpu.copy(Input::View(&wide), &narrow).expect_err("a cast computes");
    assert_eq!(refusal.kind(), ErrorKind::Type);
    assert!(refusal.to_string().contains("needs float64, which opencl:0"));
    Ok(())
}
