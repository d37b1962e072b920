//! Particles against the triangles of an STL file.

use crate::clouds::{Pebble, Pebbles, by_id, pebbles};
use crate::common::{Dice, Shared, Suite, assert_close, assert_error, on_root};
use crate::dots::tag_of;
use crate::named;
use corpuscle::walls::Facet;
use corpuscle::{Context, Domain, ErrorKind, Neighbors, Particles, Result, Vec3, kernel};

type Triangle = [Vec3; 3];

/// Large ones, slivers and small ones. Their corners are exact in `f32`.
fn triangles() -> Vec<Triangle> {
    let dice = &mut Dice::new(8);
    let mut corner_near = |centre: Vec3, size: f64| {
        Vec3::from([0, 1, 2].map(|axis| (centre[axis] + dice.between(-size, size)).clamp(0.0, 10.0) as f32)).cast()
    };
    let mut triangle = |k: usize| {
        let first = corner_near(Vec3::splat(5.0), 5.0);
        [first, corner_near(first, [9.0, 0.5][k % 2]), corner_near(first, [9.0, 0.01, 0.5][k % 3])]
    };
    (0..40).map(&mut triangle).collect()
}

fn as_text(triangles: &[Triangle]) -> String {
    let vertex = |corner: Vec3| format!("      vertex {:e} {:e} {:e}\n", corner[0], corner[1], corner[2]);
    let facet = |triangle: &Triangle| {
        format!("  facet normal 0 0 0\n    outer loop\n{}    endloop\n  endfacet\n", triangle.map(vertex).concat())
    };
    format!("solid Wand für Körner\n{}endsolid\n", triangles.iter().map(facet).collect::<String>())
}

/// Its title starts as text does, which many programs' files do.
fn as_binary(triangles: &[Triangle]) -> Vec<u8> {
    let mut bytes = format!("{:80}", "solid wall").into_bytes();
    bytes.extend((triangles.len() as u32).to_le_bytes());
    for triangle in triangles {
        bytes.extend([0; 12]);
        bytes.extend(triangle.iter().flat_map(|corner| corner.cast::<f32>().0).flat_map(f32::to_le_bytes));
        bytes.extend([0; 2]);
    }
    bytes
}

fn room() -> Domain {
    Domain::open([0.0; 3], [10.0; 3])
}

fn read(context: &Context, bytes: &[u8]) -> Result<Particles<Facet>> {
    let folder = Shared::new(context)?;
    let path = folder.path.join("wall.stl");
    on_root(context, || std::fs::write(&path, bytes))?;
    Facet::read_stl(context, room(), &path)
}

/// The least distance over a triangle, by ternary searches, since it is convex.
fn distance_to([a, b, c]: Triangle, point: Vec3) -> f64 {
    fn least(function: impl Fn(f64) -> f64) -> f64 {
        let mut range = 0.0..1.0;
        for _ in 0..40 {
            let third = (range.end - range.start) / 3.0;
            let is_falling = function(range.start + third) > function(range.end - third);
            range = if is_falling { range.start + third..range.end } else { range.start..range.end - third };
        }
        function(range.start)
    }
    least(|u| least(|v| (a + (b - a) * u + (c - a) * ((1.0 - u) * v) - point).norm()))
}

#[kernel]
fn set_diameter(pebble: &mut Pebble, #[id] id: u64) {
    pebble.cutoff = if id % 10 == 0 { 3.0 } else { 0.6 };
}

#[kernel(pair)]
fn touch(r: Vec3, (pebble, facet): (&Pebble, &Facet), #[id] (_, id): (u64, u64)) -> (u64, u64) {
    if facet.gap(r).norm() < 0.5 * pebble.cutoff { (1, tag_of(id)) } else { (0, 0) }
}

#[kernel(pair)]
fn is_touched(r: Vec3, (facet, pebble): (&Facet, &Pebble)) -> u64 {
    (facet.gap(-r).norm() < 0.5 * pebble.cutoff) as u64
}

fn tree_finds_the_facets_that_grains_touch(context: &Context) -> Result<()> {
    let triangles = triangles();
    let mut wall = read(context, &as_binary(&triangles))?;
    let dice = &mut Dice::new(2);
    let positions: Vec<_> = (0..500).map(|_| Vec3::from([(); 3].map(|()| dice.between(0.0, 10.0)))).collect();
    let mut grains: Pebbles = pebbles(context, room(), &positions)?;
    grains.for_each(set_diameter())?;
    let search = || Neighbors::within(3.0).per_particle(Pebble::<f64, 3>::CUTOFF).boxes(Facet::<f64>::HALF_WIDTHS);
    grains.sum_pairs_with(&mut wall, &mut search(), touch(), (Pebble::COUNT, Pebble::TAGS))?;

    let mut contacts = 0;
    for (id, grain) in by_id(&mut grains)? {
        let facets = triangles.iter().map(|&triangle| Facet::new(triangle));
        let touched =
            (1..).zip(facets).filter(|(_, facet)| facet.gap(grain.x - facet.center).norm() < 0.5 * grain.cutoff);
        assert_eq!(grain.tags, touched.map(|(id, _)| tag_of(id)).sum::<u64>(), "grain {id}");
        contacts += grain.count;
    }
    let contacts = context.all_reduce(contacts)?;
    assert!(contacts > 100);
    assert_eq!(wall.reduce_pairs_with(&mut grains, &mut search(), is_touched())?, contacts);
    Ok(())
}

fn a_gap_is_from_the_nearest_point() {
    let dice = &mut Dice::new(3);
    let flat = [[Vec3::ZERO; 3], [0.0, 1.0, 3.0].map(Vec3::splat)];
    for triangle in triangles().into_iter().chain(flat) {
        let facet = Facet::new(triangle);
        for spread in [0.2, 1.0, 5.0] {
            let point = facet.center + Vec3::from([(); 3].map(|()| dice.between(-spread, spread)));
            assert_close(facet.gap(point - facet.center).norm(), distance_to(triangle, point), 1e-5, (triangle, point));
        }
    }
}

fn stl_files_are_read_as_they_are_saved(context: &Context) -> Result<()> {
    let triangles = triangles();
    let text = as_text(&triangles);
    let from_windows = format!("\u{feff}{}", text.to_uppercase().replace('\n', "\r\n\r\n").replace("  ", "\t"));
    let in_two_solids = as_text(&triangles[..7]) + as_text(&triangles[7..]).trim_end();
    let as_utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [text.into_bytes(), from_windows.into_bytes(), in_two_solids.into_bytes(), as_utf16, as_binary(&triangles)]
    {
        let mut wall = read(context, &bytes)?;
        assert_eq!(wall.count()?, 40);
        assert!(wall.entries()?.all(|facet| facet.particle == Facet::new(triangles[facet.id as usize - 1])));
    }
    Ok(())
}

fn broken_stl_files_are_named(context: &Context) -> Result<()> {
    let triangle = [Vec3::ZERO, Vec3::new(1.0, 0.0, 0.0), Vec3::new(0.0, 1.0, 0.0)];
    let text = as_text(&[triangle; 2]);
    let binary = as_binary(&[triangle; 2]);
    let mut vast = binary.clone();
    vast[80..84].fill(0xff);
    vast[83] = 0x07;
    for (bytes, cause) in [
        (Vec::new(), "it ends where `solid` should be"),
        (b"ply\nformat ascii 1.0\n".to_vec(), "line 1: `ply` is where `solid` should be"),
        (b"solid\nendsolid\n".to_vec(), "it has no triangles"),
        (text.replace("endsolid", "").into_bytes(), "it ends where `facet` or `endsolid` should be"),
        (text.replace("1e0", "1,0").into_bytes(), "line 5: `1,0` is not a finite number"),
        (text.replace("vertex 1e0", "vertex").into_bytes(), "line 5: a vertex has 2 numbers, not 3"),
        (text.replace("endloop", "vertex 1 1 1").into_bytes(), "line 7: `vertex 1 1 1` is where `endloop` should be"),
        (binary[..150].to_vec(), "it ends in triangle 2, but its header declares 2"),
        ([&binary[..], &binary[84..]].concat(), "it goes on after the 2 triangles"),
        (vast, "it ends in triangle 3, but its header declares 134217727"),
        (as_binary(&[triangle, [Vec3::splat(f64::NAN); 3]]), "a corner of triangle 2 is not finite"),
    ] {
        assert_error(read(context, &bytes), ErrorKind::Input, cause);
    }
    assert_error(Facet::<f32>::read_stl(context, room(), "missing.stl"), ErrorKind::Io, "missing.stl");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            tree_finds_the_facets_that_grains_touch,
            stl_files_are_read_as_they_are_saved,
            broken_stl_files_are_named
        ],
    );
    suite.plain(named![a_gap_is_from_the_nearest_point]);
}
