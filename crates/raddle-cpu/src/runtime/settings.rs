//! The thread count and the SIMD level. Both start from environment variables, and the program can
//! change them.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};

use raddle_core::{During, Error, Result, ensure, error};

/// The most threads that one call may use.
pub const MAX_THREADS: usize = 1024;

// Zero means that the setting has not been read yet. These are atomics because a fork could leave a
// `OnceLock` locked forever.
static THREADS: AtomicUsize = AtomicUsize::new(0);
static LEVEL: AtomicU8 = AtomicU8::new(0);
/// Whether the program has set the thread count, which then no longer follows [`cores`].
static IS_CHOSEN: AtomicBool = AtomicBool::new(false);
static ALLOWS_EXTENSIONS: AtomicBool = AtomicBool::new(true);

/// An instruction set that kernels are compiled for, from the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SimdLevel {
    /// The baseline instructions that every processor of this architecture has.
    Scalar = 1,
    /// 64-bit Arm's 128-bit vectors.
    Neon,
    /// x86-64-v3.
    Avx2,
    /// The F, BW, DQ and VL subsets of AVX-512, as in Skylake, Zen 4 and later.
    Avx512,
}

impl SimdLevel {
    /// Converts to the equivalent level of `raddle_math`.
    #[inline]
    pub fn for_math(self) -> raddle_math::Level {
        match self {
            Self::Scalar => raddle_math::Level::Scalar,
            Self::Neon => raddle_math::Level::Neon,
            Self::Avx2 => raddle_math::Level::Avx2,
            Self::Avx512 if has_avx512_extensions() => raddle_math::Level::Avx512Extended,
            Self::Avx512 => raddle_math::Level::Avx512,
        }
    }

    const ALL: [Self; 4] = [Self::Scalar, Self::Neon, Self::Avx2, Self::Avx512];

    /// Returns the levels that this machine supports, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|level| level.for_math().is_available())
    }

    /// The level's name, as written in `RADDLE_SIMD`.
    pub fn name(self) -> &'static str {
        ["scalar", "neon", "avx2", "avx512"][self as usize - 1]
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for SimdLevel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name)).ok_or_else(
            || error!(Value, "{name:?} is not a SIMD level; write scalar, avx2, avx512 or neon"),
        )
    }
}

/// Returns the SIMD level in use, which this machine always supports.
#[inline]
pub fn simd_level() -> SimdLevel {
    match LEVEL.load(Relaxed) {
        0 => set_simd_level(level_from_environment().unwrap_or(SimdLevel::Avx512)),
        1 => SimdLevel::Scalar,
        2 => SimdLevel::Neon,
        3 => SimdLevel::Avx2,
        _ => SimdLevel::Avx512,
    }
}

/// Selects the widest supported level that does not exceed `cap`, and returns that level.
#[cold]
pub fn set_simd_level(cap: SimdLevel) -> SimdLevel {
    let level = SimdLevel::available().filter(|&level| level <= cap).last();
    let level = level.unwrap_or(SimdLevel::Scalar);
    LEVEL.store(level as u8, Relaxed);
    level
}

/// Whether loops at the `avx512` level may also use the extensions of Ice Lake, such as VBMI2.
#[inline]
pub fn has_avx512_extensions() -> bool {
    ALLOWS_EXTENSIONS.load(Relaxed) && raddle_math::Level::Avx512Extended.is_available()
}

/// Lets tests run the `avx512` level as Skylake would.
pub fn allow_avx512_extensions(allowed: bool) {
    ALLOWS_EXTENSIONS.store(allowed, Relaxed);
}

/// Returns the maximum number of threads that a call uses, including the calling thread.
#[inline]
pub fn num_threads() -> usize {
    match THREADS.load(Relaxed) {
        0 => default_threads(),
        threads => threads,
    }
}

#[cold]
fn default_threads() -> usize {
    /// A forked child is often pinned to fewer cores than its parent, so it counts them again.
    extern "C" fn forget_default() {
        if !IS_CHOSEN.load(Relaxed) {
            THREADS.store(0, Relaxed);
        }
    }
    static HANDLES_FORK: AtomicBool = AtomicBool::new(false);
    if !HANDLES_FORK.swap(true, Relaxed) {
        // SAFETY: the handler only uses atomics, which is allowed after a fork.
        unsafe { libc::pthread_atfork(None, None, Some(forget_default)) };
    }
    let threads = threads_from_environment().unwrap_or_else(|_| cores());
    THREADS.compare_exchange(0, threads, Relaxed, Relaxed).map_or_else(|set| set, |_| threads)
}

/// Sets the maximum number of threads that a call uses. Results do not depend on the thread count.
pub fn set_num_threads(threads: usize) -> Result<()> {
    let threads = parse_threads(&threads.to_string()).during("set_num_threads")?;
    IS_CHOSEN.store(true, Relaxed);
    THREADS.store(threads, Relaxed);
    Ok(())
}

/// Returns an error if `RADDLE_NUM_THREADS` or `RADDLE_SIMD` has an invalid value. The other
/// functions here ignore invalid values.
pub fn check_environment() -> Result<()> {
    threads_from_environment().and(level_from_environment()).map(drop)
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

#[cold]
fn level_from_environment() -> Result<SimdLevel> {
    variable("RADDLE_SIMD").map_or(Ok(SimdLevel::Avx512), |name| name.parse()).during("RADDLE_SIMD")
}

#[cold]
fn threads_from_environment() -> Result<usize> {
    variable("RADDLE_NUM_THREADS")
        .map_or_else(|| Ok(cores()), |text| parse_threads(&text))
        .during("RADDLE_NUM_THREADS")
}

fn parse_threads(text: &str) -> Result<usize> {
    let threads = text.parse().unwrap_or(0);
    ensure!(
        (1..=MAX_THREADS).contains(&threads),
        Value,
        "{text} is not a thread count from 1 to {MAX_THREADS}"
    );
    Ok(threads)
}

/// The number of cores that this process may use, given its affinity mask and its cgroup's quota.
pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS))
}
