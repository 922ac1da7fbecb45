//! NVIDIA's run-time compiler. It is bound by hand, to open either major version by its full path.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;
use raddle_core::{Result, ensure, error};

use super::{headers, signature};
use crate::drivers::{Parameter, Program, c_string};

pub const PRELUDE: &str = include_str!("../../../kernels/prelude/cuda.h");

/// Each major version, newest first, with its folder in NVIDIA's Python packages.
const VERSIONS: [(i32, &str); 2] = [(13, "nvidia/cu13/lib"), (12, "nvidia/cuda_nvrtc/lib")];

static PACKAGE_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Makes the search for NVRTC start in these folders of Python packages. The first call counts.
pub fn search_packages_in(folders: Vec<PathBuf>) {
    PACKAGE_FOLDERS.get_or_init(|| folders);
}

/// A kernel as NVRTC built it.
pub struct CudaBuild {
    /// The machine code.
    pub cubin: Vec<u8>,
    /// The compiler's messages.
    pub log: String,
    symbol: String,
    parameters: Vec<Parameter>,
}

impl CudaBuild {
    /// A line with the symbol and the parameters, then the machine code.
    pub(super) fn binary(&self) -> Vec<u8> {
        let line = format!("{} {}\n", self.symbol, Parameter::write_list(&self.parameters));
        [line.as_bytes(), &self.cubin].concat()
    }
}

/// The reverse of [`CudaBuild::binary`].
pub(super) fn split_binary(binary: &[u8]) -> Result<(&str, Vec<Parameter>, &[u8])> {
    let split = || {
        let end = binary.iter().position(|&byte| byte == b'\n')?;
        let (symbol, parameters) = str::from_utf8(&binary[..end]).ok()?.split_once(' ')?;
        Some((symbol, Parameter::read_list(parameters)?, &binary[end + 1..]))
    };
    split().ok_or_else(|| error!(Device, "a compiled kernel has no header"))
}

/// Compiles a source in the portable dialect for a compute capability such as 90, with no need of
/// a GPU. The log lists the registers and spills.
pub fn compile_for_cuda(
    definitions: &str,
    source: &str,
    name: &str,
    capability: i32,
) -> Result<CudaBuild> {
    let (nvrtc, architecture) = Nvrtc::find(VERSIONS[0].0, capability)?;
    let (source, options) =
        (&[definitions, PRELUDE, source].concat(), &["--ptxas-options=-v".into()]);
    nvrtc.compile(Program { source, name, options, reads_types: false }, architecture)
}

fn package_folders() -> &'static [PathBuf] {
    PACKAGE_FOLDERS.get().map_or(&[], Vec::as_slice)
}

fn toolkit() -> PathBuf {
    std::env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into()).into()
}

type Handle = *mut c_void;

macro_rules! functions {
    ($($field:ident = $symbol:literal($($parameter:ty),*);)*) => {
        pub struct Nvrtc {
            pub version: [c_int; 2],
            $($field: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Nvrtc {
            fn bind(library: Library) -> Option<Self> {
                // SAFETY: the types are those of `nvrtc.h`, and the library is never unloaded.
                let nvrtc = unsafe { Self { version: [0; 2], $($field: *library.get($symbol).ok()?,)* } };
                std::mem::forget(library);
                Some(nvrtc)
            }
        }
    };
}

functions! {
    get_version = "nvrtcVersion"(*mut c_int, *mut c_int);
    count_architectures = "nvrtcGetNumSupportedArchs"(*mut c_int);
    get_architectures = "nvrtcGetSupportedArchs"(*mut c_int);
    create = "nvrtcCreateProgram"(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    destroy = "nvrtcDestroyProgram"(*mut Handle);
    add_name = "nvrtcAddNameExpression"(Handle, *const c_char);
    get_symbol = "nvrtcGetLoweredName"(Handle, *const c_char, *mut *const c_char);
    build = "nvrtcCompileProgram"(Handle, c_int, *const *const c_char);
    log_size = "nvrtcGetProgramLogSize"(Handle, *mut usize);
    get_log = "nvrtcGetProgramLog"(Handle, *mut u8);
    ptx_size = "nvrtcGetPTXSize"(Handle, *mut usize);
    get_ptx = "nvrtcGetPTX"(Handle, *mut u8);
    cubin_size = "nvrtcGetCUBINSize"(Handle, *mut usize);
    get_cubin = "nvrtcGetCUBIN"(Handle, *mut u8);
}

impl Nvrtc {
    /// The newest NVRTC that a driver for CUDA `major` can use and that knows the GPU, and the
    /// architecture to ask it for.
    pub fn find(major: i32, capability: i32) -> Result<(&'static Self, i32)> {
        static LOADED: [OnceLock<Option<Nvrtc>>; 2] = [const { OnceLock::new() }; 2];
        ensure!(
            major >= 12,
            Device,
            "NVIDIA's driver is for CUDA {major}; upgrade it to 12 or later"
        );
        let usable = VERSIONS.iter().zip(&LOADED).filter(|((own, _), _)| *own <= major);
        let mut found = usable.filter_map(|(&(own, folder), slot)| {
            slot.get_or_init(|| Self::load(own, folder)).as_ref()
        });
        let (wanted, package) = if major == 12 || capability < 75 {
            (12, "nvidia-cuda-nvrtc-cu12")
        } else {
            (13, "nvidia-cuda-nvrtc")
        };
        found.find_map(|nvrtc| Some((nvrtc, nvrtc.architecture_for(capability)?))).ok_or_else(|| {
            error!(
                Device,
                "no libnvrtc.so.{wanted} that knows sm_{capability} was found in Python's packages, \
                 on the library path or in $CUDA_HOME/lib64; run pip install --upgrade {package}"
            )
        })
    }

    fn load(major: i32, in_package: &str) -> Option<Self> {
        let packages = package_folders().iter().map(|folder| folder.join(in_package));
        // The empty path leaves the search to the system's loader.
        let mut folders = packages.chain([PathBuf::new(), toolkit().join("lib64")]);
        let mut nvrtc = folders.find_map(|folder| Self::load_from(&folder, major))?;
        let [major, minor] = &mut nvrtc.version;
        // SAFETY: it writes two integers.
        unsafe { (nvrtc.get_version)(major, minor) };
        Some(nvrtc)
    }

    fn load_from(folder: &Path, major: i32) -> Option<Self> {
        // SAFETY: NVIDIA's libraries are safe to load.
        let open = |path: PathBuf| unsafe { Library::new(path) }.ok();
        let library = open(folder.join(format!("libnvrtc.so.{major}")))?;
        // It asks for its companion by bare name, which only works if that is loaded already.
        let companion = format!("libnvrtc-builtins.so.{major}");
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&companion) {
                std::mem::forget(open(entry.path()));
            }
        }
        Self::bind(library)
    }

    /// Machine code for capability x.0 runs on every x.y. That for other minors may be a Tegra's.
    fn architecture_for(&self, capability: i32) -> Option<i32> {
        let mut count = 0;
        // SAFETY: the first call says how many integers the second writes.
        let known = unsafe {
            (self.count_architectures)(&mut count);
            let mut known = vec![0; count as usize];
            (self.get_architectures)(known.as_mut_ptr());
            known
        };
        [capability, capability / 10 * 10].into_iter().find(|wanted| known.contains(wanted))
    }

    fn options(&self, program: Program<'_>, architecture: i32) -> Vec<String> {
        let mut options =
            vec![format!("--gpu-architecture=sm_{architecture}"), "--diag-suppress=177".into()];
        let chooses_fusion =
            |option: &String| option.contains("fmad") || option.contains("fast_math");
        if !program.options.iter().any(chooses_fusion) {
            options.push("--fmad=false".into());
        }
        // It would keep a second cache beside ours, and say nothing of what it finds there.
        options.extend((self.version >= [12, 9]).then(|| "--no-cache".into()));
        options.extend_from_slice(program.options);
        if program.has_includes() {
            let folders = headers::folders(self.version[0], package_folders(), &toolkit());
            options.extend(folders.iter().map(|folder| format!("-I{}", folder.display())));
        }
        options
    }

    pub fn compile(&self, program: Program<'_>, architecture: i32) -> Result<CudaBuild> {
        let Program { source, name, reads_types, .. } = program;
        // The source comes back to its own line numbers after the prelude.
        let declarations = if reads_types { signature::declarations() } else { String::new() };
        let compilation = Compilation::new(self, &c_string(&(declarations + source))?)?;
        let kernel = c_string(name)?;
        let types = reads_types.then(|| c_string(&signature::expression(name))).transpose()?;
        let options = self.options(program, architecture);
        let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let is_built =
            compilation.run([Some(&kernel), types.as_ref()].into_iter().flatten(), &options);

        let log = compilation.output(self.log_size, self.get_log);
        let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
        let symbol = is_built.then(|| compilation.symbol(&kernel)).flatten().ok_or_else(|| {
            let advice = headers::advice(self.version[0], &log);
            error!(Kernel, "NVRTC could not build {name:?}:\n{log}{advice}")
        })?;
        let ptx = compilation.output(self.ptx_size, self.get_ptx);
        let types = types.and_then(|types| compilation.symbol(&types));
        let parameters =
            signature::parameters(&String::from_utf8_lossy(&ptx), &symbol, types.as_deref())
                .ok_or_else(|| error!(Kernel, "the source has no kernel named {name:?}"))?;
        let cubin = compilation.output(self.cubin_size, self.get_cubin);
        ensure!(
            !cubin.is_empty(),
            Kernel,
            "NVRTC gave no machine code for {name:?} with its options"
        );
        Ok(CudaBuild { cubin, log, symbol, parameters })
    }
}

/// An `nvrtcProgram`, which is destroyed when this is dropped.
struct Compilation<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl<'a> Compilation<'a> {
    fn new(nvrtc: &'a Nvrtc, source: &CStr) -> Result<Self> {
        let standard_library = c_string(headers::STANDARD_LIBRARY)?;
        let names = headers::STANDARD_NAMES.map(CStr::as_ptr);
        let (texts, mut handle) = (names.map(|_| standard_library.as_ptr()), null_mut());
        // SAFETY: both lists have the given length, and NVRTC copies the strings.
        let status = unsafe {
            (nvrtc.create)(
                &mut handle,
                source.as_ptr(),
                c"kernel".as_ptr(),
                names.len() as c_int,
                texts.as_ptr(),
                names.as_ptr(),
            )
        };
        ensure!(status == 0, Device, "NVRTC failed to start, with error {status}");
        Ok(Self { nvrtc, handle })
    }

    /// Whether the source builds. The symbols of `expressions` can be asked for afterwards.
    fn run<'e>(&self, expressions: impl Iterator<Item = &'e CString>, options: &[CString]) -> bool {
        for expression in expressions {
            // SAFETY: the program is live, and NVRTC copies the string.
            unsafe { (self.nvrtc.add_name)(self.handle, expression.as_ptr()) };
        }
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the program is live, and the list has the given length.
        unsafe { (self.nvrtc.build)(self.handle, options.len() as c_int, options.as_ptr()) == 0 }
    }

    fn symbol(&self, expression: &CStr) -> Option<String> {
        let mut symbol = null();
        // SAFETY: the program is live, and the call writes only the pointer.
        let status =
            unsafe { (self.nvrtc.get_symbol)(self.handle, expression.as_ptr(), &mut symbol) };
        // SAFETY: on success it points to a string that lives as long as the program.
        (status == 0).then(|| unsafe { CStr::from_ptr(symbol) }.to_string_lossy().into_owned())
    }

    /// One of the program's outputs, from NVRTC's pair of functions for it.
    fn output(
        &self,
        get_size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
        get: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
    ) -> Vec<u8> {
        let mut size = 0;
        // SAFETY: the program is live, and the call writes only the size.
        unsafe { get_size(self.handle, &mut size) };
        let mut bytes = vec![0; size];
        if size > 0 {
            // SAFETY: it writes that many bytes.
            unsafe { get(self.handle, bytes.as_mut_ptr()) };
        }
        bytes
    }
}

impl Drop for Compilation<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and nothing that it owns is still borrowed.
        unsafe { (self.nvrtc.destroy)(&mut self.handle) };
    }
}
