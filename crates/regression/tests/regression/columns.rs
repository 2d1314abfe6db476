use regression::{Error, Family, Regression, Spec};

fn model(csv: &str, prior_sd: Option<f64>) -> Result<Regression, Error> {
    crate::build(
        csv,
        &Spec {
            prior_sd,
            ..Spec::new(Family::Logistic, "y")
        },
    )
}

#[test]
fn a_constant_column_is_noted_and_stays_only_under_a_given_prior() {
    for (prior_sd, names) in [(None, "intercept x"), (Some(1.0), "intercept x c")] {
        let model = model("y,x,c\n0,1,7\n1,2,7\n0,3,7\n", prior_sd).unwrap();
        assert_eq!(model.names().join(" "), names);
        assert!(model.notes().iter().any(|note| note.contains("\"c\"")));
    }
}

#[test]
fn a_column_too_large_or_small_to_square_is_named() {
    for csv in ["y,x\n0,-1e200\n1,2\n", "y,x\n0,1e-200\n1,0\n"] {
        let message = model(csv, None).unwrap_err().to_string();
        assert!(
            message.contains("\"x\"") && message.contains("units"),
            "{message}"
        );
    }
}
