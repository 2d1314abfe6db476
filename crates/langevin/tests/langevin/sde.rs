use langevin::sde::{BrownianPath, Diagonal, Sde, euler_maruyama};
use mc_core::Stream;

#[test]
fn orders_on_geometric_brownian_motion() {
    let errors = |mu: f64, sigma: f64| {
        let growth = Diagonal::new(|x, _, b| b[0] = mu * x[0], |x, _, s| s[0] = sigma * x[0]);
        let (mut rng, mut strong, mut weak) = (Stream::new(1, 0), [0.0; 2], [0.0; 2]);
        for _ in 0..10_000 {
            let fine = BrownianPath::draw(1, 0.0..1.0, 256, &mut rng).unwrap();
            let exact = (mu - 0.5 * sigma * sigma + sigma * fine.values()[[256, 0]]).exp();
            for (k, factor) in [8, 1].into_iter().enumerate() {
                let path = euler_maruyama(&growth, &[1.0], &fine.coarsened(factor).unwrap());
                let error = path.unwrap()[[256 / factor, 0]] - exact;
                strong[k] += error.abs();
                weak[k] += error;
            }
        }
        [strong, weak].map(|[coarse, fine]| (coarse / fine).log(8.0))
    };
    let (strong, weak) = (errors(0.5, 0.8)[0], errors(1.5, 0.5)[1]);
    assert!((strong - 0.5).abs() < 0.05, "{strong}");
    assert!((weak - 1.0).abs() < 0.1, "{weak}");
}

/// Two coordinates driven by three motions, with coefficients that depend on time.
struct Mixed;

impl Sde for Mixed {
    fn noise_dimension(&self, _: usize) -> usize {
        3
    }

    fn drift(&self, _: &[f64], time: f64, out: &mut [f64]) {
        out.copy_from_slice(&[time, 0.0]);
    }

    fn diffuse(&self, _: &[f64], time: f64, dw: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&[dw[0] + 2.0 * dw[1], time * dw[1] - dw[2]]);
    }
}

#[test]
fn a_full_diffusion_takes_its_coefficients_at_the_start_of_a_step() {
    let mut rng = Stream::new(1, 0);
    let noise = BrownianPath::draw(3, 2.0..4.0, 2, &mut rng).unwrap();
    let (path, w) = (
        euler_maruyama(&Mixed, &[1.0, 0.0], &noise).unwrap(),
        noise.values(),
    );
    assert!((path[[2, 0]] - (6.0 + w[[2, 0]] + 2.0 * w[[2, 1]])).abs() < 1e-12);
    assert!((path[[2, 1]] - (3.0 * w[[2, 1]] - w[[1, 1]] - w[[2, 2]])).abs() < 1e-12);
    assert!(noise.coarsened(0).is_err() && noise.coarsened(3).is_err());
    let narrow = BrownianPath::draw(2, 0.0..1.0, 2, &mut rng).unwrap();
    assert!(euler_maruyama(&Mixed, &[1.0, 0.0], &narrow).is_err());
}
