//! Sharded rows, with threads for ranks.

use std::ops::Range;
use std::sync::{Barrier, Mutex};

use langevin::{
    Minibatch, Overdamped, Posterior, Potential, RowSum, Sharded, ShardedMinibatch, Unadjusted,
};
use mc_core::{Cluster, Gradient, Recorder, Run, Settings, Start};

const SHARDS: [Range<usize>; 3] = [0..10, 10..40, 40..100];

struct Rank<'a>(usize, &'a Barrier, &'a Mutex<Vec<Vec<u8>>>);

impl Cluster for Rank<'_> {
    fn rank(&self) -> usize {
        self.0
    }

    fn size(&self) -> usize {
        SHARDS.len()
    }

    fn all_gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.2.lock().unwrap()[self.0] = bytes.to_vec();
        self.1.wait();
        let all = self.2.lock().unwrap().clone();
        self.1.wait();
        all
    }

    fn all_sum(&self, values: &mut [f64]) {
        let all = self.all_gather(&postcard::to_stdvec(&*values).unwrap());
        values.fill(0.0);
        for part in all {
            let part: Vec<f64> = postcard::from_bytes(&part).unwrap();
            values
                .iter_mut()
                .zip(part)
                .for_each(|(sum, term)| *sum += term);
        }
    }
}

fn on_ranks<R: Send>(work: impl Fn(&Rank<'_>) -> R + Sync) -> [R; 3] {
    let (barrier, slots) = (Barrier::new(3), Mutex::new(vec![Vec::new(); 3]));
    let on_rank = &|rank| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap();
        pool.install(|| work(&Rank(rank, &barrier, &slots)))
    };
    std::thread::scope(|scope| {
        [0, 1, 2]
            .map(|rank| scope.spawn(move || on_rank(rank)))
            .map(|thread| thread.join().unwrap())
    })
}

/// i / 100 ~ N(θ, 1) and θ ~ N(0, 1 / 100). With all rows the posterior is N(0.2475, 1 / 200).
fn model(rows: Range<usize>) -> impl Potential {
    RowSum::new(
        1,
        rows.len(),
        |theta, gradient| {
            gradient[0] += 100.0 * theta[0];
            50.0 * theta[0] * theta[0]
        },
        move |theta, row, weight, gradient| {
            let residual = theta[0] - (rows.start + row) as f64 / 100.0;
            gradient[0] += weight * residual;
            0.5 * residual * residual
        },
    )
}

#[test]
fn the_gradient_is_the_plain_one_while_ranks_are_in_step() {
    let mut plain = [0.0];
    let value = Posterior(&model(0..100)).log_density_and_gradient(&[0.7], &mut plain);
    let found = on_ranks(|rank| {
        let (own, mut slope) = (model(SHARDS[rank.0].clone()), [0.0]);
        let target = Sharded::new(&own, rank).unwrap();
        [0.7, rank.0 as f64, 0.7]
            .map(|x| (target.log_density_and_gradient(&[x], &mut slope), slope[0]))
    });
    for [together, apart, later] in found {
        super::assert_close(together.0, value, 1e-13);
        super::assert_close(together.1, plain[0], 1e-13);
        assert!(apart.0.is_nan() && later.1.is_nan());
    }
}

#[test]
fn minibatches_find_the_posterior_and_several_chains_are_refused() {
    let draws = on_ranks(|rank| {
        let own = model(SHARDS[rank.0].clone());
        let target = Sharded::new(&own, rank).unwrap();
        let kernel = Unadjusted::new(
            Overdamped,
            ShardedMinibatch::new(Minibatch::new(10 + rank.0)),
            1e-3,
        );
        let run = |chains| {
            target.sample(
                kernel.clone(),
                Start::at([0.25]),
                Settings::new(1).chains(chains).draws(10_000),
            )
        };
        assert!(run(2).is_err());
        run(1).unwrap()
    });
    assert!(
        draws
            .iter()
            .all(|own| own.pooled("x[1]") == draws[0].pooled("x[1]"))
    );
    super::assert_mean(&draws[0], |theta| theta[0], 0.2475, 0.0);
    super::assert_close(super::variance(&draws[0]), 0.005, 0.2);
}

#[test]
fn a_checkpoint_on_each_rank_resumes_to_the_same_draws() {
    on_ranks(|rank| {
        let own = model(SHARDS[rank.0].clone());
        let target = Sharded::new(&own, rank).unwrap();
        let begin = |batch| {
            let kernel = Unadjusted::new(
                Overdamped,
                ShardedMinibatch::new(Minibatch::new(batch)),
                1e-3,
            );
            let settings = Settings::new(1).chains(1).warmup(0).draws(100).round(10);
            Run::new(
                &target,
                kernel,
                Start::at([0.25]),
                Recorder::named(["x"]),
                settings,
            )
            .unwrap()
        };
        // The batch size, too, comes from the checkpoint.
        let (mut whole, mut resumed) = (begin(5), begin(7));
        whole.until(|run| run.progress().draws > 40).unwrap();
        resumed.restore(whole.checkpoint()).unwrap();
        whole.finish().unwrap();
        resumed.finish().unwrap();
        target.check_in_step().unwrap();
        assert_eq!(whole.into_draws().unwrap(), resumed.into_draws().unwrap());
    });
}

#[test]
fn shards_in_other_coordinates_are_refused() {
    struct Scaled(usize);
    impl Potential for Scaled {
        fn dimension(&self) -> usize {
            1
        }
        fn rows(&self) -> usize {
            0
        }
        fn add_prior(&self, _: &[f64], _: &mut [f64]) -> f64 {
            0.0
        }
        fn add_row(&self, _: &[f64], _: usize, _: f64, _: &mut [f64]) -> f64 {
            0.0
        }
        fn coordinates(&self) -> String {
            self.0.to_string()
        }
    }
    let refused =
        on_ranks(|rank| [0, rank.0].map(|scale| Sharded::new(&Scaled(scale), rank).is_err()));
    assert_eq!(refused, [[false, true]; 3]);
}
