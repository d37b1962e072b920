//! Lending and taking by DLPack. Kernels that read taken tensors, and plain pointers on the host, play the other library.

use crate::common::{Suite, assert_error};
use crate::dots::{Dot, cube, dots, pairs, recorded, tag_of};
use crate::named;
use approx::assert_abs_diff_eq;
use corpuscle::dlpack::dlpark::ffi::{DLDataType, DLDevice, DLTensor};
use corpuscle::dlpack::dlpark::metadata::Dynamic;
use corpuscle::dlpack::dlpark::versioned::Dlpack;
use corpuscle::dlpack::dlpark::{DlpackFlags, legacy};
use corpuscle::dlpack::{Taken, Tensor, TensorView};
use corpuscle::graph::Edge;
use corpuscle::numerics::Mat2;
use corpuscle::support::Planar;
use corpuscle::{
    Aggregate, All, Backend, BoundedList, Config, Context, Error, ErrorKind, List, Max, Neighbors, Result, Side, Vec2,
    Vec3, Vector, kernel,
};

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Body {
    mass: f32,
    velocity: Vec3,
    is_fixed: bool,
}

fn bodies(context: &Context) -> Result<Vector<Body>> {
    let body = |k: u8| Body { mass: k.into(), velocity: Vec3::new(1.0, 2.0, 3.0) * f64::from(k), is_fixed: k == 1 };
    Vector::from_slice(context, &[0, 1, 2].map(body))
}

#[kernel]
fn halt(body: &mut Body) {
    body.velocity = Vec3::ZERO;
}

#[kernel]
fn copy_row<T: Planar + Copy>(value: &mut T, #[index] row: usize, tensor: &TensorView<T>) {
    *value = tensor.get(row);
}

fn take<T: Planar>(context: &Context, tensor: Dlpack) -> Result<Taken<T>> {
    // SAFETY: the tensors of these tests are lent ones or parts of them, except for those that are refused unread.
    unsafe { Taken::new(context, tensor) }
}

/// What a kernel finds in a tensor.
fn rows_of<T: Planar + Copy>(context: &Context, tensor: Dlpack) -> Result<Vec<T>> {
    let taken = take::<T>(context, tensor)?;
    let mut rows = Vector::<T>::zeros(context, taken.len())?;
    rows.for_each(copy_row(&taken.to_kernel()))?;
    rows.to_vec()
}

/// Where a number of a tensor of `f64` on the host is.
fn number_in(tensor: &Dlpack, row: i64, component: i64) -> *mut f64 {
    let described = tensor.validate().unwrap();
    assert!(described.device() == DLDevice::CPU && described.dtype() == DLDataType::F64);
    assert!(row < described.shape()[0] && component < described.shape()[1]);
    let strides = described.strides().unwrap();
    described.data_ptr().cast::<f64>().cast_mut().wrapping_add((row * strides[0] + component * strides[1]) as usize)
}

fn a_loan_describes_the_columns_themselves(context: &Context) -> Result<()> {
    let mut bodies = bodies(context)?;
    let (address, stride) = bodies.to_kernel(Body::VELOCITY)?.planes(0).unwrap();
    let place = context.cuda_device().map_or(DLDevice::CPU, |ordinal| DLDevice::cuda(ordinal as i32));
    bodies.to_vec()?;
    let before = context.usage();
    bodies.lend(Side::Device, (Body::VELOCITY, Body::MASS, Body::IS_FIXED), |tensors| {
        assert!(tensors.iter().map(Tensor::name).eq(["velocity", "mass", "is_fixed"]));
        let velocity: Dlpack = tensors[0].to_dlpack();
        assert_eq!(velocity.flags(), DlpackFlags::READ_ONLY);
        let velocity = velocity.validate_export().unwrap();
        assert_eq!((velocity.data_ptr().addr(), velocity.device()), (address, place));
        assert_eq!((velocity.shape(), velocity.strides()), (&[3, 3][..], Some(&[1, stride as i64][..])));
        for (tensor, data_type) in tensors[1..].iter().zip([DLDataType::F32, DLDataType::BOOL]) {
            let tensor: legacy::Dlpack = tensor.to_dlpack();
            let tensor = tensor.validate_export().unwrap();
            assert_eq!((tensor.shape(), tensor.dtype()), (&[3][..], data_type));
        }
        Ok(())
    })?;
    assert_eq!(context.usage(), before);
    assert!(bodies.is_current(Side::Host, All) && bodies.to_kernel(Body::VELOCITY)?.planes(0).unwrap().0 == address);

    bodies.clear();
    let nothing = bodies.lend(Side::Device, Body::VELOCITY, |tensors| rows_of::<Vec3>(context, tensors[0].to_dlpack()));
    assert_eq!(nothing?, []);
    Ok(())
}

fn each_side_sees_what_the_other_has_written(context: &Context) -> Result<()> {
    let mut bodies = bodies(context)?;
    bodies.for_each(halt())?;
    bodies.lend_mut(Side::Host, Body::VELOCITY, |tensors| {
        let tensor: Dlpack = tensors[0].to_dlpack();
        assert!(tensor.flags().is_empty());
        // SAFETY: the number is in the tensor, which may be written.
        unsafe { *number_in(&tensor, 2, 1) += 7.0 };
        Ok(())
    })?;
    let seen = bodies.lend(Side::Device, Body::VELOCITY, |tensors| rows_of::<Vec3>(context, tensors[0].to_dlpack()))?;
    assert_eq!(seen, [Vec3::ZERO, Vec3::ZERO, Vec3::new(0.0, 7.0, 0.0)]);

    bodies.lend_mut(Side::Device, Body::VELOCITY, |tensors| write_on_device(context, &tensors[0], 5.0))?;
    assert_eq!(bodies.get(0)?.velocity, Vec3::new(5.0, 0.0, 0.0));
    Ok(())
}

/// Sets the first number of a tensor on the device. On a GPU that is only queued on the context's stream.
fn write_on_device(context: &Context, tensor: &Tensor, value: f64) -> Result<()> {
    const SET: &str = r#"extern "C" __global__ void set(u64 address, double value) { *(double*)address = value; }"#;
    let tensor: Dlpack = tensor.to_dlpack();
    // SAFETY: the tensor has such a number, and may be written.
    unsafe {
        if context.backend() == Backend::Cuda {
            let address = tensor.validate().unwrap().data_ptr().addr() as u64;
            return context.launch_cuda(SET, "set", 1, &[&address, &value]);
        }
        *number_in(&tensor, 0, 0) = value;
    }
    Ok(())
}

fn a_tensor_that_outlives_its_loan_keeps_its_values(context: &Context) -> Result<()> {
    let lender = Config::new().backend(context.backend()).local()?;
    let mut bodies = bodies(&lender)?;
    let velocities: Vec<_> = bodies.iter()?.map(|body| body.velocity).collect();
    let mut keep = |side| bodies.lend(side, Body::VELOCITY, |tensors| Ok(tensors[0].to_dlpack()));
    let on_device: Dlpack = keep(Side::Device)?;
    let on_host: Dlpack = keep(Side::Host)?;
    let mut after_failure = None;
    let failed = bodies.lend_mut(Side::Device, Body::VELOCITY, |mut tensors| {
        after_failure = tensors.pop();
        Err::<(), _>(Error::new(ErrorKind::Input, "the borrower has failed"))
    });
    assert_error(failed, ErrorKind::Input, "the borrower has failed");

    assert!(bodies.iter()?.map(|body| body.velocity).eq(velocities.iter().copied()));
    bodies.for_each(halt())?;
    assert_eq!(bodies.get(2)?.velocity, Vec3::ZERO);
    bodies.resize(100_000)?;
    drop((bodies, lender));
    // SAFETY: the number is in the tensor.
    assert_eq!(unsafe { *number_in(&on_host, 2, 1) }, 4.0);
    assert_eq!(rows_of::<Vec3>(context, on_device)?, velocities);
    assert_eq!(rows_of::<Vec3>(context, after_failure.unwrap().to_dlpack())?, velocities);
    Ok(())
}

fn the_last_tensor_frees_the_memory(context: &Context) -> Result<()> {
    let kept = bodies(context)?.lend(Side::Device, Body::MASS, |mut tensors| Ok(tensors.remove(0)))?;
    let described: Dlpack = kept.to_dlpack();
    drop(kept);
    assert!(context.usage().device_bytes > 0);
    drop(described);
    assert_eq!(context.usage().device_bytes, 0);
    Ok(())
}

fn only_numbers_of_one_type_are_lent(context: &Context) -> Result<()> {
    #[derive(Aggregate)]
    struct Odd {
        mixed: (f64, u32),
        nested: List<f64>,
        bounded: BoundedList<u32, 2>,
    }
    let mut odd = Vector::<Odd>::zeros(context, 2)?;
    assert_error(odd.lend(Side::Device, Odd::MIXED, Ok), ErrorKind::Input, "`mixed` cannot be a tensor");
    assert_error(odd.lend(Side::Host, Odd::NESTED, Ok), ErrorKind::Input, "`nested` cannot be a tensor");
    assert_error(odd.lend_mut(Side::Device, Odd::BOUNDED, Ok), ErrorKind::Input, "`bounded` cannot be a tensor");
    Ok(())
}

/// A tensor in the memory of the numbers 0 to 11, which `change` may then spoil.
fn over_a_dozen(context: &Context, shape: &[i64], strides: &[i64], change: fn(&mut DLTensor)) -> Result<Dlpack> {
    let numbers: Vec<f64> = (0..12).map(f64::from).collect();
    let whole: Dlpack =
        Vector::from_slice(context, &numbers)?.lend(Side::Device, All, |lent| Ok(lent[0].to_dlpack()))?;
    let described = whole.validate().unwrap();
    let address = described.data_ptr().cast_mut();
    let place = described.device();
    let mut tensor = Dynamic::new(shape, strides).initialize(Box::new(whole)).unwrap();
    change(tensor.set_data(address).set_device(place).set_dtype(DLDataType::F64).tensor_mut());
    // SAFETY: it keeps the memory alive, and each test stays within that or is refused.
    Ok(unsafe { tensor.finish() })
}

fn kernels_read_tensors_of_any_order(context: &Context) -> Result<()> {
    let pairs = |shape: &[i64], strides: &[i64], change| {
        let rows = rows_of::<Vec2>(context, over_a_dozen(context, shape, strides, change)?)?;
        Ok::<_, Error>(rows.into_iter().map(|row| row.0).collect::<Vec<_>>())
    };
    assert_eq!(pairs(&[2, 2], &[2, 1], |_| ())?, [[0.0, 1.0], [2.0, 3.0]]);
    assert_eq!(pairs(&[2, 2], &[1, 6], |_| ())?, [[0.0, 6.0], [1.0, 7.0]]);
    assert_eq!(pairs(&[2, 2], &[5, 2], |tensor| tensor.byte_offset = 8)?, [[1.0, 3.0], [6.0, 8.0]]);
    assert_eq!(pairs(&[2, 2], &[0, 3], |_| ())?, [[0.0, 3.0]; 2]);
    assert_eq!(pairs(&[1, 2, 1], &[-9, 1, -9], |_| ())?, [[0.0, 1.0]]);
    let matrices = rows_of::<Mat2>(context, over_a_dozen(context, &[3, 2, 2], &[4, 2, 1], |_| ())?)?;
    assert_eq!([matrices[2][0], matrices[2][1]], [Vec2::new(8.0, 9.0), Vec2::new(10.0, 11.0)]);
    Ok(())
}

fn tensors_that_do_not_fit_are_refused(context: &Context) -> Result<()> {
    let refused = |shape: &[i64], strides: &[i64], change, text| {
        let tensor = over_a_dozen(context, shape, strides, change).unwrap();
        assert_error(take::<Mat2>(context, tensor), ErrorKind::Input, text);
    };
    refused(&[4, 3], &[3, 1], |_| (), "has the shape [4, 3], but it must have rows of 4");
    refused(&[], &[], |_| (), "has the shape []");
    refused(&[3, 4], &[4, 1], |tensor| tensor.dtype = DLDataType::F32, "holds f32, but it must hold f64");
    refused(&[3, 4], &[4, 1], |tensor| tensor.device = DLDevice::cuda(99), "is on GPU 99, but this rank's kernels");
    refused(&[3, 4], &[-4, 1], |tensor| tensor.byte_offset = 64, "strides [-4, 1] are negative");
    refused(&[3, 2, 2], &[4, 1, 2], |_| (), "uneven within a row");
    refused(&[2, 4], &[4, 1], |tensor| tensor.byte_offset = 4, "not aligned");
    refused(&[3, 4], &[4, 1], |tensor| tensor.data = std::ptr::null_mut(), "no address");
    refused(&[3, 4], &[4, 1], |tensor| tensor.ndim = -1, "malformed");

    let taken = take::<Vec2>(context, over_a_dozen(context, &[2, 2], &[2, 1], |_| ())?)?;
    let mut three = Vector::<Vec2>::zeros(context, 3)?;
    let past_end = three.for_each(copy_row(&taken.to_kernel())).and_then(|()| context.wait());
    assert_error(past_end, ErrorKind::Kernel, "index 2 is out of bounds for length 2");
    let elsewhere = Vector::from(vec![Vec2::ZERO]).for_each(copy_row(&taken.to_kernel()));
    assert_error(elsewhere, ErrorKind::Input, "a view from another context");
    Ok(())
}

fn edges_name_the_rows_that_are_lent_with_ghosts(context: &Context) -> Result<()> {
    let positions: Vec<_> = (0..40).map(|k| [0.37, 0.61, 0.83].map(|step| (step * f64::from(k)) % 4.0)).collect();
    let mut dots = dots(context, cube(4.0), &positions)?;
    let mut near = Neighbors::within(1.5).skin(0.3);
    let mut edges = Vector::new(context);
    dots.list_edges(&mut near, &mut edges)?;
    // These outlive the loan, so the particles go on with a copy, which must have the ghosts too.
    let kept = dots.lend_with_ghosts((Dot::X, Dot::TAG), Ok)?;
    let x = rows_of::<Vec3>(context, kept[0].to_dlpack())?;
    let tags = rows_of::<u64>(context, kept[1].to_dlpack())?;
    assert_eq!(x.len(), dots.len() + dots.ghost_count());

    let separations =
        edges.lend(Side::Device, Edge::SEPARATION, |lent| rows_of::<Vec3>(context, lent[0].to_dlpack()))?;
    let differences: Vec<_> = edges.iter()?.map(|edge| x[edge.particle as usize] - x[edge.neighbor as usize]).collect();
    assert_abs_diff_eq!(separations, differences, epsilon = 1e-14);
    assert!(edges.iter()?.all(|edge| tags[edge.neighbor as usize] == tag_of(edge.neighbor_id)));
    let recorded_tags: u64 = recorded(&mut dots, &mut near)?.iter().map(|entry| entry.particle.tags).sum();
    assert_eq!(recorded_tags, edges.iter()?.map(|edge| tag_of(edge.neighbor_id)).sum::<u64>());
    Ok(())
}

fn positions_written_in_a_loan_renew_the_list(context: &Context) -> Result<()> {
    let mut dots = dots(context, cube(9.0), &[[4.0, 1.0, 1.0], [4.5, 1.0, 1.0]])?;
    let mut near = Neighbors::within(1.0).skin(0.3);
    assert_eq!(pairs(&mut dots, &mut near)?, 1);
    // Whichever particle is the first of the last rank that has any moves away from the other.
    let has_any = !dots.is_empty();
    let Max(mover) = context.all_reduce(Max(if has_any { context.rank() } else { 0 }))?;
    if context.rank() == mover {
        dots.lend_mut(Side::Device, Dot::X, |tensors| write_on_device(context, &tensors[0], 8.0))?;
    }
    assert_eq!(pairs(&mut dots, &mut near)?, 0);
    let far = dots.lend(Side::Host, Dot::X, |tensors| {
        let tensor: Dlpack = tensors[0].to_dlpack();
        let rows = tensor.validate().unwrap().shape()[0];
        // SAFETY: the numbers are in the tensor.
        Ok((0..rows).filter(|&row| unsafe { *number_in(&tensor, row, 0) } == 8.0).count())
    })?;
    assert_eq!(context.all_reduce(far)?, 1);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        a_loan_describes_the_columns_themselves,
        each_side_sees_what_the_other_has_written,
        a_tensor_that_outlives_its_loan_keeps_its_values,
        the_last_tensor_frees_the_memory,
        only_numbers_of_one_type_are_lent,
        kernels_read_tensors_of_any_order,
        tensors_that_do_not_fit_are_refused,
    ]);
    suite.collective(
        true,
        named![edges_name_the_rows_that_are_lent_with_ghosts, positions_written_in_a_loan_renew_the_list],
    );
}
