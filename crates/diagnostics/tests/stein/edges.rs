//! Targets whose support ends at a hard edge.

use diagnostics::stein::{Check, Options, Polynomial, Sample, Scale};
use mc_core::rand_distr::{Distribution, Gamma};
use mc_core::{Draws, Stream};
use ndarray::Array2;

const DRAWS: usize = 600;

/// How many of `runs` the kernel test and the polynomial test reject at 5%. `draw` gives a point and its score.
fn rejections<const D: usize>(runs: u64, draw: impl Fn(&mut Stream) -> [[f64; D]; 2]) -> [u64; 2] {
    let mut counts = [0; 2];
    for run in 0..runs {
        let mut rng = Stream::new(run, 1);
        let points: Vec<_> = (0..DRAWS).map(|_| draw(&mut rng)).collect();
        let [x, scores] =
            [0, 1].map(|part| Array2::from_shape_fn((DRAWS, D), |(i, j)| points[i][part][j]));
        let kernel = Sample::new(x.view(), scores.view(), Scale::default()).unwrap();
        let polynomial = Polynomial::new(x.view(), scores.view(), Scale::default()).unwrap();
        for (count, test) in counts
            .iter_mut()
            .zip([kernel.test(run), polynomial.test(run)])
        {
            *count += u64::from(test.unwrap().p_value <= 0.05);
        }
    }
    counts
}

fn gamma(shape: f64, rng: &mut Stream) -> f64 {
    Gamma::new(shape, 1.0).unwrap().sample(rng)
}

#[test]
fn exact_draws_are_rejected_at_the_nominal_rate() {
    let of_gamma = |shape: f64| {
        rejections(60, |rng| {
            let x = gamma(shape, rng);
            [[x], [(shape - 1.0) / x - 1.0]]
        })
    };
    let cut_normal = |rng: &mut Stream| {
        let x = std::iter::repeat_with(|| rng.normal())
            .find(|&x| x < 1.5)
            .unwrap();
        [[x], [-x]]
    };
    let uniform_beside_normal = |rng: &mut Stream| {
        let z = rng.normal();
        [[z, 1e6 + rng.uniform()], [-z, 0.0]]
    };
    let ordered = |rng: &mut Stream| {
        let mut x = [rng.normal(), rng.normal(), rng.normal()];
        x.sort_by(f64::total_cmp);
        [x, x.map(|x| -x)]
    };
    let counts = [
        of_gamma(1.0),
        of_gamma(0.5),
        of_gamma(1.5),
        rejections(60, cut_normal),
        rejections(60, uniform_beside_normal),
        rejections(60, ordered),
    ];
    // Binomial(60, 0.05) has mean 3 and sd 1.7, and the sum of six has sd 4.1.
    assert!(
        counts.as_flattened().iter().all(|&count| count <= 11),
        "{counts:?}"
    );
    assert!(
        (5..=33).contains(&counts.iter().map(|count| count[0]).sum::<u64>()),
        "{counts:?}"
    );
}

#[test]
fn bias_near_an_edge_is_still_caught() {
    let of_exponential =
        |draw: fn(&mut Stream) -> f64| rejections(20, |rng| [[draw(rng)], [-1.0]])[0];
    let counts = [
        of_exponential(|rng| 1.3 * gamma(1.0, rng)),
        // Draws that shun the edge, and draws that were clipped to it.
        of_exponential(|rng| gamma(1.4, rng)),
        of_exponential(|rng| gamma(1.0, rng) * f64::from(rng.uniform() > 0.15)),
    ];
    assert!(counts.iter().all(|&count| count >= 18), "{counts:?}");
}

#[test]
fn the_check_passes_an_exponential_and_names_its_edge() {
    let mut rng = Stream::new(1, 0);
    let x = Array2::from_shape_fn((4000, 1), |_| gamma(1.0, &mut rng));
    let check = |rate: f64| {
        let [x, scores] =
            [x.clone(), x.mapv(|_| -rate)].map(|x| Draws::new(["rate"], vec![x]).unwrap());
        Check::new(&x, &scores, &Options::new(1)).unwrap()
    };
    let (right, wrong) = (check(1.0), check(1.2));
    assert!(
        right.problem().is_none() && right.notes[0].contains("hard edge"),
        "{right:?}"
    );
    assert!(wrong.problem().is_some() && right.ksd < Some(0.05));
}
