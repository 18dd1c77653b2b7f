//! The fake driver refuses what `cuda.h` rules out. A driver that let it pass would test nothing.
//!
//! It is one test, since the driver is one state: it starts uninitialised and ends in a fault.
#![allow(unsafe_op_in_unsafe_fn, reason = "every line calls the driver")]

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use tilewright_fake_driver::Code::*;
use tilewright_fake_driver::capture::*;
use tilewright_fake_driver::context::*;
use tilewright_fake_driver::copy::*;
use tilewright_fake_driver::graph::*;
use tilewright_fake_driver::launch::*;
use tilewright_fake_driver::memory::*;
use tilewright_fake_driver::module::*;
use tilewright_fake_driver::stream::*;
use tilewright_fake_driver::tensor_map::*;
use tilewright_fake_driver::{Code, Handle};

const PTX: &CStr =
    c".version 8.0\n.target sm_90a\n.address_size 64\n.entry idle(.param .u64 word) { ret; }";

#[track_caller]
fn ok(code: u32) {
    assert_eq!(code, 0);
}

#[track_caller]
fn refused(code: u32, expected: Code) {
    assert_eq!(code, expected as u32);
}

/// The result that a call writes.
#[track_caller]
fn made<T: Default>(call: impl FnOnce(*mut T) -> u32) -> T {
    let mut result = T::default();
    ok(call(&mut result));
    result
}

#[test]
fn the_headers_preconditions_are_enforced() {
    // SAFETY: every pointer is to a local or to memory of the driver, or is refused unread.
    unsafe {
        refused(cuDeviceGetCount(&mut 0), NotInitialized);
        refused(cuInit(1), InvalidValue);
        ok(cuInit(0));
        let [hopper, ampere] =
            [0, 1].map(|device| made(|context| cuDevicePrimaryCtxRetain(context, device)));
        refused(cuMemAlloc_v2(&mut 0, 8), InvalidContext);
        ok(cuCtxSetCurrent(ampere));
        refused(
            cuModuleLoadDataEx(&mut 0, PTX.as_ptr(), 0, null(), null_mut()),
            InvalidPtx,
        );
        let foreign_stream = made(|stream| cuStreamCreate(stream, 1));
        ok(cuCtxSetCurrent(hopper));
        refused(
            std::thread::spawn(|| cuMemAlloc_v2(&mut 0, 8))
                .join()
                .unwrap(),
            InvalidContext,
        );

        launches(foreign_stream);
        tensor_maps();
        im2col_maps();
        captures();
        memory();
    }
}

unsafe fn launches(foreign_stream: Handle) {
    let module = made(|module| cuModuleLoadDataEx(module, PTX.as_ptr(), 0, null(), null_mut()));
    let function = made(|function| cuModuleGetFunction(function, module, c"idle".as_ptr()));
    let word = 0_u64;
    let pointers = [(&raw const word).cast()];
    let launch = |blocks, threads, shared, stream| {
        cuLaunchKernel(
            function,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared,
            stream,
            pointers.as_ptr(),
            null(),
        )
    };
    ok(launch(1, 1024, 48 << 10, 0));
    refused(launch(0, 1, 0, 0), InvalidValue);
    refused(launch(1, 1025, 0, 0), InvalidValue);
    refused(launch(1, 1, 0, foreign_stream), InvalidHandle);
    refused(launch(1, 1, 49 << 10, 0), InvalidValue);
    refused(
        cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_SIZE_BYTES, 228 << 10),
        InvalidValue,
    );
    ok(cuFuncSetAttribute(
        function,
        MAX_DYNAMIC_SHARED_SIZE_BYTES,
        49 << 10,
    ));
    ok(launch(1, 1, 49 << 10, 0));

    let with_buffer = |size: usize, pointers| {
        let extra = [
            PARAM_BUFFER_POINTER,
            &raw const word as usize,
            PARAM_BUFFER_SIZE,
            &raw const size as usize,
            0,
        ];
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, pointers, extra.as_ptr())
    };
    ok(with_buffer(8, null()));
    refused(with_buffer(4, null()), InvalidValue);
    refused(with_buffer(8, pointers.as_ptr()), InvalidValue);
    refused(
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, null(), null()),
        InvalidValue,
    );
    ok(cuCtxSynchronize());
    ok(cuModuleUnload(module));
    refused(launch(1, 1, 0, 0), InvalidHandle);
}

unsafe fn tensor_maps() {
    #[repr(align(64))]
    struct Room([u8; 192]);
    let encode = |skip, address, extent, stride: u64, box_width| {
        let mut room = Room([0; _]);
        let map = room.0.as_mut_ptr().add(skip).cast();
        // Two-byte elements, under the 128-byte swizzle.
        cuTensorMapEncodeTiled(
            map,
            1,
            2,
            address,
            [64, extent].as_ptr(),
            &stride,
            [box_width, 8].as_ptr(),
            [1, 1].as_ptr(),
            0,
            3,
            0,
            0,
        )
    };
    ok(encode(0, 16, 8, 128, 64));
    for (skip, address, extent, stride, box_width) in [
        (32, 16, 8, 128, 64),
        (0, 8, 8, 128, 64),
        (0, 16, 0, 128, 64),
        (0, 16, 8, 136, 64),
        (0, 16, 8, 1 << 40, 64),
        (0, 16, 8, 128, 4),
        (0, 16, 8, 128, 72),
        (0, 16, 8, 128, 264),
    ] {
        refused(
            encode(skip, address, extent, stride, box_width),
            InvalidValue,
        );
    }
}

unsafe fn im2col_maps() {
    #[repr(align(64))]
    struct Room([u8; 128]);
    // Two-byte elements in images of 20 along each axis, under the 128-byte swizzle.
    let encode = |rank, lower, upper, channels, pixels, stride| {
        cuTensorMapEncodeIm2col(
            &mut Room([0; _]).0,
            1,
            rank,
            16,
            [64, 20, 20, 20, 20].as_ptr(),
            [128; 4].as_ptr(),
            [lower, 0, 0].as_ptr(),
            [upper, 0, 0].as_ptr(),
            channels,
            pixels,
            [1, stride, 1, 1, 1].as_ptr(),
            0,
            3,
            0,
            0,
        )
    };
    for (rank, most) in [(3, 32768), (4, 128), (5, 16)] {
        ok(encode(rank, -most, most - 1, 64, 1024, 8));
        refused(encode(rank, -most - 1, 0, 64, 8, 1), InvalidValue);
        refused(encode(rank, 0, most, 64, 8, 1), InvalidValue);
    }
    ok(encode(4, 10, -9, 8, 1, 1));
    for (rank, upper, channels, pixels, stride) in [
        (2, 0, 64, 8, 1),
        (6, 0, 64, 8, 1),
        (4, -10, 64, 8, 1),
        (4, 0, 72, 8, 1),
        (4, 0, 64, 0, 1),
        (4, 0, 64, 1025, 1),
        (4, 0, 64, 8, 9),
    ] {
        refused(
            encode(rank, 10, upper, channels, pixels, stride),
            InvalidValue,
        );
    }
}

unsafe fn captures() {
    let stream = made(|stream| cuStreamCreate(stream, 1));
    let pinned = made(|pointer| cuMemHostAlloc(pointer, 8, 0));
    refused(cuStreamBeginCapture_v2(0, GLOBAL), CaptureUnsupported);
    refused(cuStreamEndCapture(stream, &mut 0), IllegalState);

    let breaks = |mode, call: &dyn Fn() -> u32, code| {
        ok(cuStreamBeginCapture_v2(stream, mode));
        refused(call(), code);
        refused(cuMemsetD8Async(pinned, 1, 8, stream), CaptureInvalidated);
        refused(cuStreamEndCapture(stream, &mut 0), CaptureInvalidated);
    };
    let load = || cuModuleLoadDataEx(&mut 0, PTX.as_ptr(), 0, null(), null_mut());
    breaks(GLOBAL, &load, CaptureUnsupported);
    breaks(GLOBAL, &|| cuMemAlloc_v2(&mut 0, 8), CaptureUnsupported);
    breaks(THREAD_LOCAL, &|| cuMemFreeHost(pinned), CaptureUnsupported);
    breaks(RELAXED, &|| cuStreamSynchronize(stream), CaptureUnsupported);
    breaks(RELAXED, &|| cuCtxSynchronize(), CaptureUnsupported);
    breaks(
        RELAXED,
        &|| cuMemsetD8Async(pinned, 1, 8, 0),
        CaptureImplicit,
    );

    // Captured work is done only by its graph, and in order.
    ok(cuStreamBeginCapture_v2(stream, RELAXED));
    refused(cuStreamBeginCapture_v2(stream, RELAXED), IllegalState);
    ok(load());
    ok(cuMemsetD8Async(pinned, 1, 8, stream));
    ok(cuMemsetD8Async(pinned, 2, 8, stream));
    let graph = made(|graph| cuStreamEndCapture(stream, graph));
    ok(cuCtxSynchronize());
    assert_eq!(*(pinned as *const u8), 0xFF);
    ok(cuGraphLaunch(
        made(|executable| cuGraphInstantiateWithFlags(executable, graph, 0)),
        stream,
    ));
    ok(cuStreamSynchronize(stream));
    assert_eq!(*(pinned as *const u8), 2);
}

unsafe fn memory() {
    refused(cuMemAlloc_v2(&mut 0, 0), InvalidValue);
    refused(cuMemAllocManaged(&mut 0, 0, 1), InvalidValue);
    refused(cuMemAlloc_v2(&mut 0, 1 << 50), OutOfMemory);
    let (device, pinned) = (
        made(|pointer| cuMemAlloc_v2(pointer, 8)),
        made(|pointer| cuMemHostAlloc(pointer, 8, 0)),
    );
    refused(cuMemFree_v2(pinned), InvalidValue);
    refused(cuMemHostRegister_v2(pinned - 1, 2, 0), AlreadyRegistered);
    refused(cuMemcpyAsync(pinned, device, 9, 0), InvalidValue);

    let side = |device, pitch| Side {
        memory_type: UNIFIED,
        device,
        pitch,
        ..Side::default()
    };
    let pitched = |source| {
        cuMemcpy3DAsync_v2(
            &Memcpy3D {
                source,
                target: side(pinned, 4),
                width: 4,
                height: 2,
                depth: 1,
            },
            0,
        )
    };
    refused(pitched(side(device, 3)), InvalidValue);
    refused(pitched(side(device, 5)), InvalidValue);
    refused(
        pitched(Side {
            memory_type: HOST,
            host: device,
            ..side(0, 4)
        }),
        InvalidValue,
    );

    // Work is done no sooner than it is waited for.
    ok(cuMemsetD8Async(device, 7, 8, 0));
    ok(pitched(side(device, 4)));
    assert_eq!(*(pinned as *const u8), 0xFF);
    ok(cuStreamSynchronize(0));
    assert_eq!(*(pinned as *const u8), 7);

    // Freeing does not wait, and the fault that follows is the context's for good.
    ok(cuMemcpyAsync(pinned, device, 8, 0));
    ok(cuMemFree_v2(device));
    refused(cuCtxSynchronize(), IllegalAddress);
    refused(cuMemAlloc_v2(&mut 0, 8), IllegalAddress);
}
