use mc_core::{MonteCarlo, RejectionError, Softmax, Stream, rejection_sample};

/// Kolmogorov's test, at a level of 0.001.
fn assert_uniform(values: impl Iterator<Item = f64>) {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let n = values.len() as f64;
    assert!(
        values
            .iter()
            .zip(0..)
            .all(|(u, k)| (u - f64::from(k) / n).abs() < 1.95 / n.sqrt())
    );
}

#[test]
fn rejection_has_the_exact_law_or_says_why_not() {
    let rng = &mut Stream::new(1, 0);
    let ramp = |rng: &mut Stream| {
        let x = rng.uniform();
        (x, x)
    };
    assert_uniform(
        rejection_sample(50_000, 1.0, rng, ramp)
            .unwrap()
            .draws
            .iter()
            .map(|x| x * x),
    );
    assert!(matches!(
        rejection_sample(1000, 0.9, rng, ramp),
        Err(RejectionError::BoundViolated { .. })
    ));
    assert!(matches!(
        rejection_sample(1000, 1e12, rng, ramp),
        Err(RejectionError::Hopeless { .. })
    ));
    assert!(matches!(
        rejection_sample(1, 1.0, rng, |_| (0, f64::NAN)),
        Err(RejectionError::InvalidWeight { .. })
    ));
}

#[test]
fn events_have_the_exact_law() {
    let f = |x: &[f64]| x[1] / (1.0 + x[0] * x[0]);
    let vegas = MonteCarlo::new(1)
        .vegas(&[-50.0..50.0, 0.0..2.0], f)
        .unwrap();
    let events = vegas
        .events(50_000, &mut Stream::new(2, 0), f)
        .unwrap()
        .draws;
    assert_uniform(
        events
            .iter()
            .map(|x| 0.5 + 0.5 * x[0].atan() / 50_f64.atan()),
    );
    assert_uniform(events.iter().map(|x| x[1] * x[1] / 4.0));
}

#[test]
fn logits_have_the_law_that_a_full_sort_gives() {
    let rng = &mut Stream::new(1, 0);
    for _ in 0..200 {
        let n = 1 + rng.below(150);
        let logits: Vec<f64> = (0..n)
            .map(|k| {
                if k % 5 == 3 {
                    f64::NEG_INFINITY
                } else {
                    900.0 + rng.below(20) as f64 / 4.0
                }
            })
            .collect();
        let (temperature, k, p) = (
            0.3 + rng.uniform(),
            1 + rng.below(2 * n),
            (1.3 * rng.uniform()).min(1.0),
        );
        let mut order: Vec<usize> = (0..n).collect();
        order.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        order.truncate(k);
        let weight = |i: usize| ((logits[i] - 900.0) / temperature).exp();
        let (total, mut mass, mut exact) = (
            order.iter().map(|&i| weight(i)).sum::<f64>(),
            0.0,
            vec![0.0; n],
        );
        for i in order {
            if mass < p * total {
                (exact[i], mass) = (weight(i), mass + weight(i));
            }
        }
        let rule = Softmax::new().temperature(temperature).top_k(k).top_p(p);
        let (found, mut counts) = (rule.probabilities(&logits).unwrap(), vec![0.0; n]);
        (0..1000).for_each(|_| counts[rule.draw(&logits, rng).unwrap()] += 1.0);
        for i in 0..n {
            let expected = 1000.0 * exact[i] / mass;
            assert!((found[i] - exact[i] / mass).abs() < 1e-12);
            assert!(
                (counts[i] - expected).abs()
                    <= if expected > 0.0 {
                        5.0 * expected.sqrt() + 3.0
                    } else {
                        0.0
                    }
            );
        }
    }
}

#[test]
fn zero_temperature_is_greedy_and_bad_input_is_refused() {
    let rule = Softmax::new();
    assert_eq!(
        rule.temperature(0.0)
            .probabilities(&[1.0, 2.0, 2.0])
            .unwrap(),
        [0.0, 1.0, 0.0]
    );
    for logits in [&[][..], &[f64::NEG_INFINITY], &[0.0, f64::NAN]] {
        assert!(rule.probabilities(logits).is_err());
    }
    for rule in [rule.temperature(-1.0), rule.top_k(0), rule.top_p(0.0)] {
        assert!(rule.probabilities(&[0.0]).is_err());
    }
}
