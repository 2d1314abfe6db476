//! Two ranks of real MPI on this machine. It needs the feature `mpi` and Open MPI's `mpirun`.

use std::path::Path;
use std::process::{Command, Output};

use langevin::{Posterior, RowSum, Sharded};
use mc_core::Gradient;

const PROGRAM: &str = env!("CARGO_BIN_EXE_ergodic");

fn mpirun(folder: &Path, ranks: &str) -> Command {
    let mut command = Command::new("mpirun");
    let flags = "--allow-run-as-root --oversubscribe --timeout 120 --mca btl self,vader -n";
    command
        .current_dir(folder)
        .args(flags.split(' '))
        .arg(ranks);
    command
}

fn run(command: &mut Command, arguments: &str) -> Output {
    command.args(arguments.split(' ')).output().unwrap()
}

fn folder_with_table() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let row = |i: u32| {
        format!(
            "{},{}\n",
            f64::from(i).sin(),
            u8::from(f64::from(i).sin() * 3.0 + 5.0 > f64::from(i % 11))
        )
    };
    let rows: String = (0..3000).map(row).collect();
    std::fs::write(folder.path().join("t.csv"), format!("x,y\n{rows}")).unwrap();
    folder
}

#[test]
fn two_ranks_write_the_draws_of_one_process() {
    let folder = folder_with_table();
    let folder = folder.path();
    for sampler in ["nuts", "sg"] {
        let fit = format!(
            "fit t.csv --family logistic --response y --json --seed 1 --chains 3 --sampler {sampler} --out {sampler}"
        );
        let one = run(
            Command::new(PROGRAM).current_dir(folder),
            &format!("{fit}1"),
        );
        let two = run(
            mpirun(folder, "2").arg(PROGRAM),
            &format!("{fit}2 --checkpoint-every 0"),
        );
        assert!(
            one.status.success() && two.status.success(),
            "{one:?} {two:?}"
        );
        serde_json::from_slice::<serde_json::Value>(&two.stdout).expect("one rank prints");
        // A record alone is a run that stopped before its first checkpoint.
        let record = std::fs::read(folder.join(format!("{sampler}1/run.json"))).unwrap();
        std::fs::create_dir(folder.join(format!("{sampler}3"))).unwrap();
        std::fs::write(folder.join(format!("{sampler}3/run.json")), record).unwrap();
        let resumed = run(
            mpirun(folder, "2").arg(PROGRAM),
            &format!("resume {sampler}3"),
        );
        assert!(resumed.status.success(), "{resumed:?}");
        for chain in 1..=3 {
            let draws = |run| {
                std::fs::read(folder.join(format!("{sampler}{run}/chain-{chain}.csv"))).unwrap()
            };
            assert!(
                draws(1) == draws(2) && draws(1) == draws(3),
                "{sampler}, chain {chain}"
            );
        }
    }
}

#[test]
fn an_error_on_one_rank_ends_the_job() {
    let folder = folder_with_table();
    for (second, cause) in [
        ("absent.csv", "on rank 1: absent.csv"),
        ("t.csv --seed 2", "the same command"),
    ] {
        let mut command = mpirun(folder.path(), "1");
        command
            .arg(PROGRAM)
            .args("fit t.csv --family logistic --response y : -n 1".split(' '));
        let job = run(
            command.arg(PROGRAM),
            &format!("fit {second} --family logistic --response y"),
        );
        let message = String::from_utf8_lossy(&job.stderr);
        assert_eq!(job.status.code(), Some(1), "{message}");
        assert!(
            cause.split(": ").all(|part| message.contains(part)),
            "{message}"
        );
    }
}

/// Starts itself again on two ranks.
#[test]
fn the_sharded_gradient_is_the_plain_one() {
    let Some(world) = cluster::World::join().unwrap() else {
        let mut command = mpirun(Path::new("."), "2");
        let job = run(
            command.arg(std::env::current_exe().unwrap()),
            "the_sharded_gradient",
        );
        assert!(job.status.success(), "{job:?}");
        assert_eq!(
            String::from_utf8_lossy(&job.stdout)
                .matches("1 passed")
                .count(),
            2
        );
        return;
    };
    let model = |first: usize, rows| {
        RowSum::new(
            1,
            rows,
            |theta, gradient| {
                gradient[0] += theta[0];
                0.5 * theta[0] * theta[0]
            },
            move |theta, row, weight, gradient| {
                let residual = theta[0] - (first + row) as f64;
                gradient[0] += weight * residual;
                0.5 * residual * residual
            },
        )
    };
    let own = model(50 * world.ranks().rank(), 50);
    let (mut found, mut expected) = ([0.0], [0.0]);
    // Small whole numbers and halves add without rounding.
    assert_eq!(
        Sharded::new(&own, world.ranks())
            .unwrap()
            .log_density_and_gradient(&[3.0], &mut found),
        Posterior(&model(0, 100)).log_density_and_gradient(&[3.0], &mut expected)
    );
    assert_eq!(found, expected);
    world.finish();
}
