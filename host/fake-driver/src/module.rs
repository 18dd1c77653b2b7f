//! Modules and functions.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use tilewright_emulator::{Entry, Module};

use crate::driver::{Driver, destroy, find};
use crate::{Code, Handle, Outcome, Refusal, array, give, give_text, pretence};

const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const MAX_THREADS_PER_BLOCK: u32 = 0;
const SHARED_SIZE_BYTES: u32 = 1;
const LOCAL_SIZE_BYTES: u32 = 3;
pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

pub(crate) struct Function {
    pub(crate) module: Handle,
    pub(crate) entry: Entry,
    pub(crate) max_dynamic_shared: u32,
    /// Whether it recurses or calls through a pointer.
    pub(crate) has_unsized_stack: bool,
}

impl Function {
    pub(crate) fn max_threads(&self) -> u32 {
        let most = tilewright_isa::BLOCK_THREADS as u32;
        self.entry.max_block.map_or(most, |block| {
            block.into_iter().fold(1, u32::saturating_mul).min(most)
        })
    }
}

impl Driver {
    /// A function of a module that is loaded in the current context.
    pub(crate) fn function(&mut self, handle: Handle) -> Outcome<&mut Function> {
        let current = self.current()?;
        let function = find(&mut self.functions, handle)?;
        require!(
            find(&mut self.modules, function.module)?.0 == current,
            InvalidHandle,
            "the function is another context's"
        );
        Ok(function)
    }
}

/// The newest PTX that the driver reads.
fn newest_ptx() -> (i32, i32) {
    let (major, minor) = (pretence::version() / 1000, pretence::version() % 1000 / 10);
    // CUDA 12.6 brought no new version.
    (major - 4, minor - i32::from(major == 12 && minor >= 6))
}

fn compile(text: &str, major: i32) -> Outcome<Module> {
    let stated = text.split_once(".version").and_then(|(_, rest)| {
        let (major, minor) = rest.split_whitespace().next()?.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    });
    let newest = newest_ptx();
    require!(
        stated.is_some(),
        InvalidImage,
        "the image states no version of PTX"
    );
    require!(
        stated <= Some(newest),
        UnsupportedPtxVersion,
        "the newest .version is {}.{}",
        newest.0,
        newest.1
    );
    let module =
        Module::parse(text).map_err(|error| Refusal(Code::InvalidPtx, error.to_string()))?;
    let target = module.target();
    let version: i32 = target
        .trim_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .unwrap_or(i32::MAX);
    // A target with the suffix `a` runs on its own architecture only.
    let runs = version == major * 10 || (version < major * 10 && !target.ends_with('a'));
    require!(
        runs,
        InvalidPtx,
        "{target} does not run on compute capability {major}.0"
    );
    Ok(module)
}

exports! {
    fn cuModuleLoadDataEx(driver, module: *mut Handle, image: *const c_char, count: u32, options: *const u32, values: *mut usize) {
        let (context, gpu) = (driver.current()?, driver.gpu()?);
        driver.forbid_in_strict_capture()?;
        require!(!image.is_null(), InvalidValue, "the image is null");
        let (options, values) = (array(options, count as usize)?, array(values, count as usize)?);
        let option = |name| Some(values[options.iter().position(|&option| option == name)?]);
        let compiled = compile(&CStr::from_ptr(image).to_string_lossy(), gpu.limits.capability.0 as i32);
        // The log is the assembler's, which sees only what the driver takes for PTX.
        if let (Err(Refusal(code, problem)), Some(log), Some(size)) = (&compiled, option(JIT_ERROR_LOG_BUFFER), option(JIT_ERROR_LOG_BUFFER_SIZE_BYTES))
            && *code != Code::InvalidImage
        {
            give_text(log as *mut c_char, size, problem)?;
        }
        let compiled = compiled?;
        let handle = driver.handle();
        driver.modules.insert(handle, (context, Arc::new(compiled)));
        give(module, handle)
    }

    fn cuModuleUnload(driver, module: Handle) {
        let current = driver.current()?;
        driver.forbid_in_strict_capture()?;
        require!(find(&mut driver.modules, module)?.0 == current, InvalidValue, "the module is another context's");
        destroy(&mut driver.modules, module)
    }

    fn cuModuleGetFunction(driver, function: *mut Handle, module: Handle, name: *const c_char) {
        driver.current()?;
        require!(!name.is_null(), InvalidValue, "the name is null");
        let name = CStr::from_ptr(name).to_string_lossy();
        let code = Arc::clone(&find(&mut driver.modules, module)?.1);
        let entry = code.entry(&name).cloned().ok_or_else(|| Refusal(Code::NotFound, format!("there is no entry `{name}`")))?;
        let (handle, has_unsized_stack) = (driver.handle(), code.stack_to_reserve(&entry).is_some());
        driver.functions.insert(handle, Function { module, entry, max_dynamic_shared: tilewright_isa::DEFAULT_SHARED_BYTES as u32, has_unsized_stack });
        give(function, handle)
    }

    fn cuFuncGetAttribute(driver, value: *mut i32, attribute: u32, function: Handle) {
        let function = driver.function(function)?;
        give(value, match attribute {
            MAX_THREADS_PER_BLOCK => function.max_threads() as i32,
            // The emulator does not tell; it checks static and dynamic together when the kernel runs.
            SHARED_SIZE_BYTES => 0,
            LOCAL_SIZE_BYTES => pretence::local_bytes(),
            _ => return Err(Refusal(Code::NotSupported, format!("attribute {attribute}"))),
        })
    }

    fn cuFuncSetAttribute(driver, function: Handle, attribute: u32, value: i32) {
        require!(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES, NotSupported, "attribute {attribute}");
        let limit = driver.gpu()?.limits.block_shared_bytes() as i32;
        require!((0..=limit).contains(&value), InvalidValue, "{value} bytes of shared memory are not from 0 to {limit}");
        driver.function(function)?.max_dynamic_shared = value as u32;
        Ok(())
    }
}
