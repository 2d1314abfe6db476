use diagnostics::stein::{Error, Polynomial, Sample, Scale};
use mc_core::Draws;
use ndarray::{Array2, array};

use super::with_normal_scores;

#[test]
fn bad_arrays_are_refused_with_their_cause() {
    let x = array![[1.0, 2.0], [3.0, 2.0]];
    let refusal = |x: &Array2<f64>, scores: &Array2<f64>, scale| {
        Sample::new(x.view(), scores.view(), scale).unwrap_err()
    };
    assert!(matches!(
        refusal(&x, &array![[1.0]], Scale::Raw),
        Error::Shape { .. }
    ));
    assert_eq!(
        refusal(&x, &x, Scale::Standardized),
        Error::Constant {
            name: "x[2]".into()
        }
    );
    assert!(matches!(
        refusal(&x, &(&x * 1e200), Scale::Raw),
        Error::Overflow { .. }
    ));
    for lengths in [vec![1.0], vec![1.0, 0.0], vec![1.0, f64::NAN]] {
        assert_eq!(
            refusal(&x, &x, Scale::Fixed(lengths)),
            Error::Scale { parameters: 2 }
        );
    }
    for empty in [(0, 2), (2, 0)].map(Array2::zeros) {
        assert_eq!(refusal(&empty, &empty, Scale::Median), Error::Empty);
    }
    let long = Array2::zeros((Sample::MAX_DRAWS + 1, 1));
    assert!(matches!(
        refusal(&long, &long, Scale::Raw),
        Error::TooManyDraws { .. }
    ));
    assert!(Polynomial::new(long.view(), long.view(), Scale::Raw).is_ok());
    assert!(matches!(
        Polynomial::new(long.t(), long.t(), Scale::Raw),
        Err(Error::TooManyParameters { .. })
    ));
}

#[test]
fn bad_weights_and_counts_are_refused() {
    let x = array![[1.0], [3.0]];
    let sample = Sample::new(x.view(), x.view(), Scale::Raw).unwrap();
    for weights in [
        vec![1.0],
        vec![0.0, 0.0],
        vec![1.0, -1.0],
        vec![1.0, f64::NAN],
    ] {
        assert_eq!(
            sample.clone().with_weights(&weights).unwrap_err(),
            Error::Weights { draws: 2 }
        );
    }
    assert!(sample.thin(0).is_err() && sample.thin(3).is_err() && sample.test(1).is_err());
}

#[test]
fn scores_must_line_up_with_the_chains() {
    let chain = array![[1.0, 2.0], [3.0, 5.0]];
    let [x, _] = with_normal_scores(vec![chain.clone(); 2]);
    let refusal = |names: [&str; 2], chains| {
        let scores = Draws::new(names.map(String::from).to_vec(), chains).unwrap();
        Sample::from_draws(&x, &scores, Scale::Raw).unwrap_err()
    };
    assert_eq!(
        refusal(["a", "b"], vec![chain.clone()]),
        Error::Chains {
            draws: 2,
            scores: 1
        }
    );
    assert!(matches!(
        refusal(["x[2]", "x[1]"], vec![chain.clone(); 2]),
        Error::Order { .. }
    ));
    let message = refusal(["a", "b"], vec![chain, array![[0.0, f64::NAN], [0.0, 0.0]]]).to_string();
    assert_eq!(message, "the score of \"x[2]\" is NaN at draw 1 of chain 2");
}
