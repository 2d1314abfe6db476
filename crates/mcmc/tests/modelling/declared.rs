use mc_core::{Batch, Gradient, LogDensity, Potential, Settings, Stream};
use mcmc::laws::*;
use mcmc::{
    Builder, Constraint, Declared, Grid, Matrix, Model, Parameters, array, check_potential,
};

/// Two sets of data, more rows than a block, a transformed quantity and every kind of column.
fn varied(rows: usize) -> Model<'static, Declared<'static>> {
    let mut rng = Stream::new(1, 0);
    let design = Matrix::from_fn(rows, 3, |_, _| rng.normal());
    let (group, y): (Vec<usize>, Vec<f64>) =
        (0..rows).map(|_| (rng.below(5), rng.normal())).unzip();
    let mut model = Model::builder();
    let shares = model.vector("shares", 3, dirichlet([1.0, 2.0, 3.0]));
    let factor = model.vector("factor", 9, lkj_cholesky(3, 2.0));
    let tau = model.scalar("tau", half_normal(1.0));
    let slopes = model.vector_given("slopes", 3, move |x| {
        multi_normal_cholesky(0.0, Grid::new(&x[factor], 3))
    });
    let effects = model.vector_given("effects", 5, move |x| student_t(4.0, 0.0, x[tau]));
    let levels = model.transformed("levels", 5, move |x| array(&x[effects]).cumulative_sum());
    model.observe("class", [2, 0, 1], move |x, _| categorical(&x[shares]));
    model.observe("y", y, move |x, rows| {
        normal(
            rows.of(&design).dot(&x[slopes]) + rows.of(&group).pick(&x[levels]),
            2.0,
        )
    });
    model.build().unwrap()
}

#[test]
fn rows_batches_and_the_whole_agree() {
    let model = varied(1500);
    model.check_gradient(1).unwrap();
    check_potential(&model).unwrap();
    let point: Vec<f64> = (0..model.parameters().dimension())
        .map(|k| (k as f64).sin())
        .collect();
    let (mut whole, mut parts, mut each) = (point.clone(), vec![0.0; point.len()], vec![0.0; 1503]);
    let value = model.log_density_and_gradient(&point, &mut whole);
    let rows: Vec<usize> = (0..1503).rev().chain(0..1503).collect();
    let batch = Batch {
        rows: &rows,
        weights: &vec![0.5; rows.len()],
    };
    let (prior, data) = (
        model.add_prior(&point, &mut parts),
        model.add_batch_and_values(&point, batch, &mut parts),
    );
    model.log_likelihoods(&point, 0, &mut each);
    for other in [
        -prior - data,
        each.iter().sum::<f64>() - prior,
        model.log_density(&point),
    ] {
        assert!((value - other).abs() < 1e-8);
    }
    assert!(whole.iter().zip(&parts).all(|(a, b)| (a + b).abs() < 1e-8));
    assert_eq!(
        allocation_counter::measure(|| _ = model.log_density_and_gradient(&point, &mut whole))
            .count_total,
        0
    );
}

#[test]
fn a_conjugate_model_has_its_posterior_predictions_and_log_likelihoods() {
    let mut model = Model::builder();
    let rate = model.scalar("rate", gamma(2.0, 1.0));
    model.observe("count", [3, 5, 0], move |x, rows| {
        poisson(x[rate] * rows.of(&[1.0, 2.0, 0.5]))
    });
    let model = model.build().unwrap();
    let draws = model.sample(Settings::new(1).draws(4000)).unwrap();
    // The rate is Gamma(10, 4.5), so a new count at exposure 2 is negative binomial.
    let (mean, new) = (
        2.0 * 10.0 / 4.5,
        model
            .simulate_posterior(&draws, 1)
            .unwrap()
            .pooled("count[2]")
            .unwrap(),
    );
    assert!(
        (new.mean().unwrap() - mean).abs() < 0.1
            && (new.var(1.0) / (mean + mean * mean / 10.0) - 1.0).abs() < 0.06
    );
    let gaps = model
        .log_likelihood(&draws)
        .unwrap()
        .pooled("count[3]")
        .unwrap()
        + 0.5 * draws.pooled("rate").unwrap();
    assert!(gaps.iter().all(|gap| gap.abs() < 1e-12));
}

#[test]
fn a_correlation_factor_has_the_law_of_its_prior() {
    let mut model = Model::builder();
    let factor = model.vector("factor", 16, lkj_cholesky(4, 2.0));
    let last = move |x: &[f64]| (0..4).map(|k| x[factor][8 + k] * x[factor][12 + k]).sum();
    let model = model.build().unwrap().derive("last", last).unwrap();
    let draws = model.sample(Settings::new(1).draws(3000)).unwrap();
    // Every correlation has the variance 1 / (2 shape + K - 1).
    for name in ["factor[5]", "factor[13]", "last"] {
        assert!(
            (draws.pooled(name).unwrap().var(1.0) * 7.0 - 1.0).abs() < 0.06,
            "{name}"
        );
    }
    let mut parameters = Parameters::new();
    parameters.vector("factor", 9, Constraint::CorrelationFactor);
    let back = parameters.with_values(&[0.3, -2.0, 1.0], |values| {
        parameters.unconstrain(values).unwrap()
    });
    assert!(
        back.iter()
            .zip([0.3, -2.0, 1.0])
            .all(|(a, b)| (a - b).abs() < 1e-12)
    );
    assert!(parameters.unconstrain(&[0.5; 9]).is_err());
}

#[test]
fn mistakes_name_the_parameter_the_row_or_the_argument() {
    type Declare = fn(&mut Builder<'static>, mcmc::Vector);
    #[rustfmt::skip]
    let cases: [(&str, Declare); 17] = [
        ("data \"y\", row 2: the value is NaN", |model, a| model.observe("y", [1.0, f64::NAN], move |x, _| normal(x[a][0], 1.0))),
        ("data \"y\": row 2 of a column is NaN", |model, a| model.observe("y", [1, 2], move |x, rows| normal(x[a][0] * rows.of(&[1.0, f64::NAN]), 1.0))),
        ("data \"y\", row 3: the value of `poisson_log` is 2.5, but must be a whole number", |model, a| model.observe("y", [1.0, 0.0, 2.5], move |x, _| poisson_log(x[a][0]))),
        ("data \"y\", row 2: the value 7 is not between its law's bounds, 0 and 5", |model, a| model.observe("y", [1, 7], move |x, _| binomial_logit(5.0, x[a][0]))),
        ("data \"y\", row 1: the value 2 is not one of 2 classes, counted from 0", |model, a| model.observe("y", [2, 1], move |x, _| categorical_logit(&x[a]))),
        ("data \"y\": a column of 3 rows is used with 2 rows", |model, a| model.observe("y", [1, 2], move |x, rows| normal(x[a][0], rows.of(&[1.0; 3])))),
        ("data \"y\": row 2 has the index 2, but there are 2 numbers", |model, a| model.observe("y", [1, 2], move |x, rows| normal(rows.of(&[1_usize, 2]).pick(&x[a]), 1.0))),
        ("through `rows.of`", |model, a| model.observe("y", [1, 2], move |x, _| normal(&x[a], 1.0))),
        ("parameter \"b\": the sd of `normal` is -1, but must be positive", |model, _| _ = model.scalar("b", normal(0.0, -1.0))),
        ("parameter \"b\": an array of 3 numbers meets one of 2", |model, a| _ = model.vector_given("b", 3, move |x| normal(&x[a], 1.0))),
        ("depends on which other rows", |model, a| model.observe("y", [1, 2], move |x, rows| normal(rows.of(&x[a]).cumulative_sum(), 1.0))),
        ("must be lower triangular", |model, a| model.observe_vectors("y", [1.0, 2.0], 2, move |x, _| multi_normal_cholesky(0.0, Grid::new(array([1.0.into(), x[a][0], 0.0.into(), 1.0.into()]), 2)))),
        ("the mean of `multi_normal` has 3 numbers", |model, a| model.observe_vectors("y", [0.5; 6], 2, move |x, rows| multi_normal(x[a][0] * rows.of(&[1.0, 2.0, 3.0]), Grid::new([1.0, 0.0, 0.0, 1.0], 2)))),
        ("parameter \"b\": `ordered` has no constant", |model, a| _ = model.vector_given("b", 2, move |x| normal(&x[a], 1.0).ordered())),
        ("parameter \"c\": the bounds of its prior", |model, _| { let b = model.scalar("b", normal(5.0, 1.0)); model.scalar_given("c", move |x| uniform(0.0, x[b].max(1.0))); }),
        ("parameter \"b\": its prior is discrete", |model, _| _ = model.scalar("b", poisson(2.0))),
        ("parameter \"b\": the bounds of its prior", |model, a| _ = model.scalar_given("b", move |x| uniform(0.0, x[a][0].exp()))),
    ];
    for (words, declare) in cases {
        let mut model = Model::builder();
        let a = model.vector("a", 2, normal(0.0, 1.0));
        declare(&mut model, a);
        let message = model.build().err().expect(words).to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_point_mass_outweighs_a_density_at_its_point() {
    let hurdle = |rate: f64| exponential(rate).or(0.3, exactly(0.0));
    let floored = normal(0.0, 1.0).censored(0.0, f64::INFINITY);
    for (found, exact) in [
        (hurdle(2.0).log_density(0.0), 0.3),
        (hurdle(2.0).log_density(1.0), 0.7 * 2.0 * f64::exp(-2.0)),
        (
            hurdle(2.0).or(0.1, exactly(1.0)).log_density([0.0, 1.0]),
            0.9 * 0.3 * 0.1,
        ),
        (
            floored.or(0.2, uniform(-1.0, 1.0)).log_density(0.0),
            0.8 * 0.5,
        ),
        (
            floored.or(0.2, exactly(0.0)).log_density(0.0),
            0.8 * 0.5 + 0.2,
        ),
        (floored.or(0.2, exactly(1.0)).log_density(1.0), 0.2),
    ] {
        assert!(
            (found.value() - f64::ln(exact)).abs() < 1e-12,
            "{found:?} is not the log of {exact}"
        );
    }
    let mut model = Model::builder();
    let (chance, shape) = (
        model.scalar("chance", beta(1.0, 1.0)),
        model.scalar("shape", exponential(1.0)),
    );
    model.observe("y", [0.0, 1.0, 0.4], move |x, _| {
        gamma(x[shape], 1.0).or(x[chance], exactly(0.0))
    });
    mcmc::check_gradient(&model.build().unwrap(), &[0.3, -0.4]).unwrap();
}

#[test]
fn data_may_bound_a_parameter_and_may_be_huge() {
    let mut model = Model::builder();
    let top = model.scalar("top", exponential(0.01));
    model.observe("y", [12, 40], move |x, _| uniform(0.0, x[top]));
    model.build().unwrap();
    for scale in [1e4, 1e6, 1e8] {
        let mut model = Model::builder();
        let (mu, chance) = (
            model.scalar("mu", normal(0.0, 10.0 * scale)),
            model.scalar("chance", beta(1.0, 1.0)),
        );
        model.observe("price", [5.0 * scale; 100], move |x, _| normal(x[mu], 1.0));
        model.observe("sold", [7], move |x, _| binomial(20.0, x[chance]));
        check_potential(&model.build().unwrap()).unwrap();
    }
}
