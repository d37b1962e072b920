//! The two ways out of the kernel language: CUDA C++ on a view, and raw pointers for cudarc. It needs a GPU.

use corpuscle::{Aggregate, Context, Error, ErrorKind, Result, Vec3, Vector};
use cudarc::driver::{CudaContext, DriverError, result, sys};

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Body {
    mass: f32,
    velocity: Vec3,
}

const IMPULSE: f64 = 6.0;

/// Gives each body an impulse along z. `at` takes a property, an element and a component. The properties of a view are
/// numbered in the order in which `to_kernel_mut` names them.
const PUSH: &str = r#"
extern "C" __global__ void push(View<2> bodies, double impulse) {
    u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < bodies.len) bodies.at<double>(0, i, 2) += impulse / bodies.at<float>(1, i);
}"#;

fn push_with_cuda_cpp(context: &Context, bodies: &mut Vector<Body>) -> Result<()> {
    let view = bodies.to_kernel_mut((Body::VELOCITY, Body::MASS))?;
    // SAFETY: the arguments are those of `push`, which stays inside the view.
    unsafe { context.launch_cuda(PUSH, "push", view.len(), &[&*view, &IMPULSE]) }
}

/// Sets the x of each velocity to its z. Each component of a property is a contiguous *plane* of numbers on the device,
/// so this is one copy.
fn copy_with_cudarc(context: &Context, bodies: &mut Vector<Body>) -> Result<()> {
    let view = bodies.to_kernel_mut(Body::VELOCITY)?;
    let (Some(ordinal), Some(stream)) = (context.cuda_device(), context.cuda_stream()) else {
        return Err(Error::new(ErrorKind::Device, "cudarc needs the cuda back end"));
    };
    let (x_plane, stride) = view.planes(0).expect("the view has one property");
    let z_plane = x_plane + 2 * stride * size_of::<f64>();
    let bytes = view.len() * size_of::<f64>();

    let _current = CudaContext::new(ordinal).map_err(device_error)?;
    // SAFETY: both planes have `bytes`. On the context's own stream, the copy ends before whatever uses them next.
    unsafe { result::memcpy_dtod_async(x_plane as u64, z_plane as u64, bytes, stream as sys::CUstream) }
        .map_err(device_error)
}

fn device_error(cause: DriverError) -> Error {
    Error::new(ErrorKind::Device, cause.to_string())
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let at_rest = [1.0, 2.0, 3.0].map(|mass| Body { mass, velocity: Vec3::ZERO });
        let mut bodies = Vector::from_slice(context, &at_rest)?;
        push_with_cuda_cpp(context, &mut bodies)?;
        copy_with_cudarc(context, &mut bodies)?;
        for body in bodies.iter()? {
            println!("{} moves at {:?}", body.mass, body.velocity.0);
        }
        Ok(())
    })
}
