data { int N; int J; array[N] int g; vector[N] x; vector[N] y; }
parameters {
  vector[2] b;
  vector<lower=0>[2] spread;
  cholesky_factor_corr[2] L;
  real<lower=0> sigma;
  matrix[2, J] z;
}
transformed parameters {
  matrix[J, 2] r = transpose(diag_pre_multiply(spread, L) * z);
}
model {
  vector[J] first = b[1] + r[, 1];
  vector[J] second = b[2] + r[, 2];
  b ~ normal(0, 5);
  spread ~ std_normal();
  L ~ lkj_corr_cholesky(2);
  sigma ~ std_normal();
  to_vector(z) ~ std_normal();
  y ~ normal(first[g] + second[g] .* x, sigma);
}
