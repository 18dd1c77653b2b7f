//! Convolution and its gradients, on tensors with PyTorch's order of axes.

use tilewright::ffi::{AnyInput, AnyOutput, Error, Output, Result};
use tilewright::host::{Access, DynTensor, Scalar, kind};
use tilewright::{Activation, Conv, ConvInput, ConvPass, Stream, bf16, f16};

use crate::recipes::{Key, run_cached};
use crate::{activation_named, with_type};

tilewright::export!(@replayed true:
    conv(x, w, bias, activation, window, tf32, out, workspace),
    conv_input_gradient(dy, w, window, tf32, out, workspace),
    conv_filter_gradient(x, dy, window, tf32, out, workspace),
);

/// What the three passes have in common.
struct Request<'a> {
    pass: ConvPass,
    operands: [AnyInput<'a>; 2],
    finish: (Option<AnyInput<'a>>, Activation),
    /// The groups, and then the strides, the padding before, the padding after and the dilations.
    window: Vec<usize>,
    tf32: bool,
}

fn conv<'a>(
    stream: &Stream,
    x: AnyInput<'a>,
    w: AnyInput<'a>,
    bias: Option<AnyInput<'a>>,
    activation: Option<&str>,
    window: Vec<usize>,
    tf32: bool,
    out: AnyOutput,
    workspace: Option<Output<u8>>,
) -> Result<usize> {
    let (pass, finish) = (ConvPass::Forward, (bias, activation_named(activation)?));
    Request {
        pass,
        operands: [x, w],
        finish,
        window,
        tf32,
    }
    .run(stream, out, workspace)
}

macro_rules! gradients {
    ($($name:ident: $pass:ident;)*) => {$(
        fn $name<'a>(
            stream: &Stream,
            first: AnyInput<'a>,
            second: AnyInput<'a>,
            window: Vec<usize>,
            tf32: bool,
            out: AnyOutput,
            workspace: Option<Output<u8>>,
        ) -> Result<usize> {
            let (pass, finish) = (ConvPass::$pass, Default::default());
            Request { pass, operands: [first, second], finish, window, tf32 }.run(stream, out, workspace)
        }
    )*};
}

gradients! {
    conv_input_gradient: InputGradient;
    conv_filter_gradient: FilterGradient;
}

impl Request<'_> {
    fn run(self, stream: &Stream, out: AnyOutput, workspace: Option<Output<u8>>) -> Result<usize> {
        with_type!(out as T in [bf16, f16, f32], self.run_as::<T>(stream, out.typed()?, workspace))
    }

    fn run_as<T: ConvInput<T>>(
        self,
        stream: &Stream,
        out: Output<T>,
        workspace: Option<Output<u8>>,
    ) -> Result<usize> {
        let Self {
            pass,
            operands: [first, second],
            finish: (bias, activation),
            window,
            tf32,
        } = self;
        let (first, second) = (
            channels_last(first.typed::<T>()?)?,
            channels_last(second.typed::<T>()?)?,
        );
        let (bias, mut out) = (
            bias.map(AnyInput::typed::<T>).transpose()?,
            channels_last(out)?,
        );
        let axes = out.rank() - 2;
        if window.len() != 1 + 4 * axes {
            return Err(Error::wrong_value(format!(
                "`window` is {window:?}, but must have {} numbers",
                1 + 4 * axes
            )));
        }
        let mut key = Key::new(stream.device());
        key.numbers(&[pass as usize, activation as usize, tf32.into()]);
        key.numbers(&window);
        key.tensor(&first);
        key.tensor(&second);
        let (size, part) = (&out.shape()[1..=axes], |index: usize| {
            &window[1 + index * axes..][..axes]
        });
        let conv = match pass {
            ConvPass::Forward => Conv::new(&first, &second),
            ConvPass::InputGradient => Conv::input_gradient(&first, &second, size),
            ConvPass::FilterGradient => Conv::filter_gradient(&first, &second, size),
        };
        let conv = conv
            .groups(window[0])
            .stride(part(0))
            .padding(part(1))
            .padding_after(part(2));
        let conv = conv.dilation(part(3)).activation(activation).tf32(tf32);
        run_cached!(conv, key, bias, stream, workspace, out)
    }
}

fn channels_last<T: Scalar, A: Access>(
    tensor: DynTensor<T, kind::Device, A>,
) -> Result<DynTensor<T, kind::Device, A>> {
    let axes: &[usize] = match tensor.rank() {
        3 => &[0, 2, 1],
        4 => &[0, 2, 3, 1],
        5 => &[0, 2, 3, 4, 1],
        _ => {
            let (name, shape) = (tensor.name().unwrap_or_default(), tensor.shape());
            return Err(Error::wrong_value(format!(
                "`{name}` has shape {shape:?}, but must have 3 to 5 axes"
            )));
        }
    };
    Ok(tensor.permute(axes)?)
}
