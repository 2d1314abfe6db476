//! Formulas against the same columns made by hand, and their mistakes.

use mc_core::Stream;
use proptest::prelude::*;
use regression::{Error, Family, FitOptions, Prediction, Spec};

use crate::library::{csv, with_priors};
use crate::{build, refusal};

const SMALL: &str = "y,x,z,sex,arm,a name\n1,1,5,F,a,1\n3,2,3,M,b,0\n2,3,8,F,c,4\n5,4,1,M,a,2\n4,5,2,F,b,9\n7,6,9,M,c,3\n3,7,4,F,a,5\n8,8,7,M,b,1\n6,9,6,F,c,7\n";

fn linear(formula: &str) -> Spec {
    Spec::from_formula(Family::Linear, formula).unwrap()
}

fn table(text: &str) -> formats::Table {
    formats::read_table_from(text.as_bytes(), "new.csv", &Default::default()).unwrap()
}

#[test]
fn terms_are_expanded_and_named_as_in_r() {
    for (formula, names) in [
        ("y ~ x:sex + x + sex", "intercept x sex[M] x:sex[M]"),
        (
            "y ~ sex * arm",
            "intercept sex[M] arm[b] arm[c] sex[M]:arm[b] sex[M]:arm[c]",
        ),
        ("y ~ x:sex", "intercept x:sex[F] x:sex[M]"),
        ("y ~ sex / x", "intercept sex[M] sex[F]:x sex[M]:x"),
        ("y ~ 0 + sex + arm", "sex[F] sex[M] arm[b] arm[c]"),
        ("y ~ x - 1", "x"),
        ("y ~ -1 + x + x", "x"),
        ("y ~ . - arm - `a name`", "intercept x z sex[M]"),
        (
            "y ~ (x + z + sex)^2 - z:x",
            "intercept x z sex[M] x:sex[M] z:sex[M]",
        ),
        (
            "Y ~ I(x^2 / 10) + log(`a name` + 1e-3)",
            "intercept I(x^2/10) log(a name+1e-3)",
        ),
        (
            "y ~ poly(x, 2) + offset(z)",
            "intercept poly(x,2)[1] poly(x,2)[2]",
        ),
    ] {
        let model = build(SMALL, &linear(formula)).unwrap();
        assert_eq!(
            model.names().join(" "),
            format!("{names} sigma"),
            "{formula}"
        );
    }
    let spec = Spec {
        references: vec![("arm".into(), "c".into()), ("k".into(), "2".into())],
        ..linear("y ~ arm + factor(k)")
    };
    let model = build(
        "y,arm,k\n1,a,1\n2,b,2\n4,c,1\n3,a,2\n7,b,3\n5,c,3\n2,c,2\n",
        &spec,
    )
    .unwrap();
    assert_eq!(
        model.names()[1..5],
        ["arm[a]", "arm[b]", "factor(k)[1]", "factor(k)[3]"]
    );
    assert!(
        model
            .notes()
            .iter()
            .any(|note| note == "Baselines: arm = c, k = 2.")
    );
}

/// The default priors must agree too.
#[test]
fn a_formula_gives_the_fit_and_the_predictions_of_columns_made_by_hand() {
    let mut rng = Stream::new(1, 0);
    let mut column = |draw: fn(&mut Stream) -> f64| Vec::from_iter((0..60).map(|_| draw(&mut rng)));
    let (x, z) = (
        column(|rng| 0.5 + rng.exponential()),
        column(Stream::normal),
    );
    let (flag, t) = (
        column(|rng| rng.below(2) as f64),
        column(|rng| 1.0 + rng.uniform()),
    );
    let y = column(|rng| (1 + rng.below(4)) as f64);
    let map = |of: &dyn Fn(usize) -> f64| Vec::from_iter((0..60).map(of));
    // Gram-Schmidt on the powers, which is how R defines `poly`.
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for degree in 0..3 {
        let mut next = ndarray::Array1::from(map(&|row| z[row].powi(degree)));
        for earlier in &basis {
            let earlier = ndarray::aview1(earlier);
            next = &next - &earlier * next.dot(&earlier);
        }
        basis.push((&next / next.dot(&next).sqrt()).to_vec());
    }
    let plain = csv(&[("y", &y), ("x", &x), ("z", &z), ("flag", &flag), ("t", &t)]);
    let by_hand = |y: &[f64]| {
        let (log, ratio) = (
            map(&|row| x[row].ln()),
            map(&|row| x[row].powi(2) / 10.0 - (-z[row]).exp()),
        );
        let product = map(&|row| log[row] * flag[row]);
        csv(&[
            ("y", y),
            ("a", &log),
            ("b", &flag),
            ("c", &ratio),
            ("d", &basis[1]),
            ("e", &basis[2]),
            ("f", &product),
            ("t", &t),
        ])
    };
    let terms = "log(x) * factor(flag) + I(x^2 / 10 - exp(-z)) + poly(z, 2)";
    let counts =
        Spec::from_formula(Family::Poisson, &format!("y ~ {terms} + offset(log(t))")).unwrap();
    for (ours, made, theirs) in [
        (
            linear(&format!("sqrt(y) ~ {terms}")),
            by_hand(&map(&|row| y[row].sqrt())),
            Spec {
                exclude: vec!["t".into()],
                ..Spec::new(Family::Linear, "y")
            },
        ),
        (
            counts,
            by_hand(&y),
            Spec {
                exposure: Some("t".into()),
                ..Spec::new(Family::Poisson, "y")
            },
        ),
    ] {
        let outcomes = [(&plain, &ours), (&made, &theirs)].map(|(text, spec)| {
            let model = build(text, spec).unwrap();
            let fit = model
                .fit(&FitOptions {
                    ess: 8000.0,
                    ..FitOptions::new(1)
                })
                .unwrap();
            // Two rows alone could not make the polynomials again, so these are the fit's own.
            let first_rows = table(&Vec::from_iter(text.lines().take(3)).join("\n"));
            let predicted = model
                .encoding()
                .predict(&fit.draws, &first_rows, false)
                .unwrap();
            let Some(Prediction::Value { expected, .. }) = predicted[1] else {
                panic!()
            };
            (fit, expected)
        });
        let [(ours, our_mean), (theirs, their_mean)] = &outcomes;
        let pairs = ours
            .draws
            .names()
            .iter()
            .zip(theirs.draws.names())
            .map(|(a, b)| (&**a, &**b));
        assert!(
            crate::library::distance(&ours.summary, &theirs.summary, &Vec::from_iter(pairs)) < 5.0,
            "{ours}\n{theirs}"
        );
        assert!((our_mean.mean - their_mean.mean).abs() < 7.0 * our_mean.mcse.unwrap());
    }
}

#[test]
fn a_mistake_is_shown_at_its_place() {
    for (formula, marked, words) in [
        ("y ~ x + sxe", "sxe", "the nearest name is \"sex\""),
        ("y ~ lgo(x)", "lgo", "the nearest is log"),
        (
            "y ~ x + log(`a name`)",
            "log(`a name`)",
            "line 3: log(a name) takes the log of 0",
        ),
        ("y ~ I(1 / (x - 2))", "I(1 / (x - 2))", "line 3"),
        ("y ~ x^2", "x^2", "write I(x^2)"),
        ("y ~ (x - 1)^2", "(x - 1)^2", "write I("),
        ("y ~ (x + z", "(", "never closed"),
        ("y ~ x + 1 | arm", "|", "brackets of its own"),
        ("y ~ x * (1 | arm)", "(1 | arm)", "can only be added"),
        ("y ~ a name", "n", "`a name`"),
        ("y ~ x +", "", "it ends"),
        ("y ~ poly(x, 9)", "x", "at least 10 different values"),
        ("y + x ~ z", "y + x", "one column"),
    ] {
        let outcome =
            Spec::from_formula(Family::Linear, formula).and_then(|spec| build(SMALL, &spec));
        let Err(Error::Formula { place, problem, .. }) = outcome else {
            panic!("{formula}")
        };
        assert_eq!(&formula[place], marked);
        assert!(problem.contains(words), "{formula}: {problem}");
    }
    assert!(
        refusal(
            SMALL,
            &with_priors(linear("y ~ x + sex"), &["sexx=normal(0,1)"])
        )
        .contains("the nearest is \"sex\"")
    );
    assert!(
        refusal(SMALL, &with_priors(linear("y ~ x"), &["x=lkj(2)"])).contains("correlations only")
    );
    assert!(refusal(SMALL, &linear("y ~ x + log(y)")).contains("is the response"));
}

#[test]
fn a_combination_that_the_fit_never_saw_is_not_predicted() {
    let text = "y,a,b\n1,u,p\n2,u,p\n4,u,q\n3,u,q\n7,v,p\n5,v,p\n";
    let model = build(text, &linear("y ~ a * b")).unwrap();
    let fit = model.fit(&FitOptions::new(1)).unwrap();
    let error = model
        .encoding()
        .predict(&fit.draws, &table("a,b\nu,q\nv,q\n"), false)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("line 3: this row needs \"a[v]:b[q]\""),
        "{error}"
    );
}

fn formula_like() -> impl Strategy<Value = String> {
    let names = [
        "x", "z", "sex", "arm", "`a name`", ".", "0", "1", "2", "1e-3", "é", "y",
    ];
    let terms = prop::sample::select(names.to_vec())
        .prop_map(String::from)
        .prop_recursive(4, 16, 2, |inner| {
            let forms = [
                "A + B",
                "A - B",
                "A * B",
                "A:B",
                "A/B",
                "(A)",
                "(A)^2",
                "-A",
                "log(A)",
                "I(A)",
                "poly(A, 2)",
                "scale(A)",
                "factor(A)",
                "offset(A)",
                "(A | B)",
                "(A || B)",
                "A + (1 | B)",
            ];
            (prop::sample::select(forms.to_vec()), inner.clone(), inner)
                .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
        });
    let slip = prop::option::weighted(
        0.3,
        (any::<prop::sample::Index>(), "[-+*/:^|~()`,=. e1\u{301}]"),
    );
    (terms, slip).prop_map(|(terms, slip)| {
        let mut characters = Vec::from_iter(format!("y ~ {terms}").chars());
        if let Some((index, text)) = slip {
            characters.insert(index.index(characters.len()), text.chars().next().unwrap());
        }
        characters.into_iter().collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_a_model_or_an_error_with_a_place_in_it(formula in prop_oneof![4 => formula_like(), 1 => ".{0,30}", 1 => "y~[-+*/:^|()`,=. xe1]{0,20}"]) {
        match Spec::from_formula(Family::Linear, &formula).and_then(|spec| build(SMALL, &spec)) {
            Ok(model) => {
                let spaced = build(SMALL, &linear(&formula.replace('(', "( ").replace(')', "\n) ").replace('*', " * ")));
                prop_assert!(formula.contains('`') || spaced.unwrap().names() == model.names());
            }
            Err(Error::Formula { place, .. }) => prop_assert!(formula.get(place).is_some()),
            Err(_) => {}
        }
    }
}

#[test]
fn very_deep_or_large_formulas_are_refused() {
    let sum = Vec::from_iter((0..200).map(|k| format!("v{k}"))).join("+");
    for terms in [
        "(".repeat(100_000),
        "-".repeat(100_000),
        "x^".repeat(100_000),
        format!("({sum})^9"),
    ] {
        assert!(Spec::from_formula(Family::Linear, &format!("y ~ {terms}")).is_err());
    }
}
