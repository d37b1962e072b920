use corpuscle::{Aggregate, Checkpoint, CheckpointWriter, Domain, Lattice, Particles, Shape, Vec2, Writer, kernel};

#[derive(Aggregate)]
struct Leaf { #[position] x: Vec2, age: u32 }

#[kernel]
fn blow(leaf: &mut Leaf) {
    leaf.x[0] += 0.1 * leaf.x[1].sin();
    leaf.age += 1;
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let folder = std::env::temp_dir();
        let (saved, mut movie) = (folder.join("leaves"), Writer::new(folder.join("leaves.pvd")));
        let mut leaves = Particles::new(context, Domain::periodic([0.0; 2], [6.0; 2]))?;
        leaves.fill(Lattice::simple(0.5), Shape::everywhere(), blow())?;
        for step in 0..3 {
            leaves.for_each(blow())?;
            movie.write_frame(f64::from(step), &mut leaves)?;
        }
        CheckpointWriter::new(context, &saved)?.add("leaves", &mut leaves)?.add_state("step", &3)?.commit()?;

        let checkpoint = Checkpoint::open(context, &saved)?;
        let (leaves, step): (Particles<Leaf>, u32) = (checkpoint.load("leaves")?, checkpoint.state("step")?);
        assert_eq!((leaves.count()?, step), (144, 3));
        Ok(())
    })
}
