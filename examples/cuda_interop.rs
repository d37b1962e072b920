//! The two ways out of the kernel language: CUDA C++ on a view, and raw pointers for cudarc. It needs a GPU.

use corpuscle::{Aggregate, Context, Error, ErrorKind, Result, Vec3, Vector};
use cudarc::driver::{CudaContext, DriverError, result};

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
    let (Some(ordinal), Some((x_plane, stride))) = (context.cuda_device(), view.planes(0)) else {
        return Err(Error::new(ErrorKind::Device, "cudarc needs the cuda back end"));
    };
    let z_plane = x_plane + 2 * stride * size_of::<f64>();
    let bytes = view.len() * size_of::<f64>();

    // The two libraries have their own streams, so each must finish before the other starts.
    context.wait()?;
    let cuda = CudaContext::new(ordinal).map_err(device_error)?;
    // SAFETY: both planes have `bytes`, and the view stays borrowed until the copy has ended.
    unsafe { result::memcpy_dtod_sync(x_plane as u64, z_plane as u64, bytes) }.map_err(device_error)?;
    cuda.synchronize().map_err(device_error)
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
