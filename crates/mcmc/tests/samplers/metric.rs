use mc_core::Stream;
use mcmc::Metric;
use ndarray::{Array1, Array2, aview1};
use proptest::prelude::*;

proptest! {
    #![proptest_config(super::seeded())]
    #[test]
    fn products_match_ndarray(d in 1..36usize, seed: u64) {
        let mut rng = Stream::new(seed, 0);
        let root = Array2::from_shape_fn((d, d), |_| rng.normal());
        let matrix = root.dot(&root.t()) + Array2::<f64>::eye(d);
        let covariance = Metric::from_covariance(matrix.view()).unwrap();
        let precision = Metric::from_precision(matrix.view()).unwrap();
        let square = |metric: &Metric| metric.factor(d).dot(&metric.factor(d).t());
        prop_assert!((square(&covariance) - &matrix).iter().all(|gap| gap.abs() < 1e-10));
        prop_assert!((square(&precision).dot(&matrix) - Array2::<f64>::eye(d)).iter().all(|gap| gap.abs() < 1e-10));
        let (v, mut out) = (Array1::from_shape_fn(d, |_| rng.normal()), vec![f64::NAN; d]);
        let diagonal = Metric::diagonal(matrix.diag().to_vec()).unwrap();
        for metric in [covariance, precision, diagonal, Metric::from_factor(root).unwrap(), Metric::default()] {
            metric.color(&v.to_vec(), &mut out);
            prop_assert!((metric.factor(d).dot(&v) - aview1(&out)).iter().all(|gap| gap.abs() < 1e-11));
            metric.whiten_gradient(&v.to_vec(), &mut out);
            prop_assert!((v.dot(&metric.factor(d)) - aview1(&out)).iter().all(|gap| gap.abs() < 1e-11));
        }
    }
}
