//! The factorisations, against the identities that define them.

use mc_core::Stream;
use mcmc::linalg::{Cholesky, inverse, symmetric_eigen};
use ndarray::{Array1, Array2, array};

fn random(rows: usize, columns: usize) -> Array2<f64> {
    let mut rng = Stream::new(rows as u64, columns as u64);
    Array2::from_shape_simple_fn((rows, columns), || rng.normal())
}

#[track_caller]
fn assert_same(found: Array2<f64>, wanted: &Array2<f64>) {
    let size = wanted.fold(1e-300, |most: f64, entry| most.max(entry.abs()));
    assert!((found - wanted).iter().all(|gap| gap.abs() < 1e-10 * size));
}

#[test]
fn factors_multiply_back_at_every_size_rank_and_scale() {
    for (size, rank) in [
        (1, 1),
        (2, 2),
        (3, 1),
        (7, 20),
        (49, 70),
        (110, 60),
        (110, 200),
    ] {
        for scale in [1e-200, 1.0, 1e200] {
            let root = random(size, rank);
            let matrix = root.dot(&root.t()) * scale;
            let (values, vectors) = symmetric_eigen(matrix.view()).unwrap();
            assert!(values.iter().is_sorted());
            assert_same((&vectors * &values).dot(&vectors.t()), &matrix);
            assert_same(vectors.t().dot(&vectors), &Array2::eye(size));

            let factor = Cholesky::semidefinite(matrix.view(), 1e-9);
            assert_eq!(factor.rank(), rank.min(size));
            assert_same(factor.lower().dot(&factor.lower().t()), &matrix);
            if rank >= size {
                assert_same(
                    factor.inverse_lower().dot(factor.lower()),
                    &Array2::eye(size),
                );
                let solution = factor.solve(matrix.dot(&Array1::ones(size)).view());
                assert!(solution.iter().all(|x| (x - 1.0).abs() < 1e-8));
                for square in [factor.lower().view(), factor.lower().t(), vectors.view()] {
                    assert_same(inverse(square).unwrap().dot(&square), &Array2::eye(size));
                }
            }
        }
    }
}

#[test]
fn the_second_difference_matrix_has_its_cosine_spectrum() {
    let matrix = Array2::from_shape_fn((40, 40), |(i, j)| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]);
    for (value, k) in symmetric_eigen(matrix.view()).unwrap().0.iter().zip(1..) {
        let angle = f64::from(k) * std::f64::consts::PI / 41.0;
        assert!((value - (2.0 - 2.0 * angle.cos())).abs() < 1e-13);
    }
}

#[test]
fn what_has_no_factor_gets_none() {
    assert!(Cholesky::new(array![[1.0, 2.0], [2.0, 1.0]].view()).is_none());
    assert!(inverse(array![[1.0, 2.0], [2.0, 4.0]].view()).is_none());
    assert!(inverse(array![[1.0, 0.0], [2.0, 0.0]].view()).is_none());
    assert!(symmetric_eigen(array![[f64::NAN]].view()).is_none());
    assert_eq!(
        symmetric_eigen(Array2::zeros((3, 3)).view())
            .unwrap()
            .0
            .sum(),
        0.0
    );
}
