data { int N; vector[N] y; }
parameters { ordered[3] mu; real<lower=0> sigma; vector[9] odds; }
model {
  matrix[3, 3] moves;
  matrix[3, N] emissions;
  vector[3] forward;
  for (k in 1:3) {
    moves[k] = log_softmax(odds[(3 * k - 2):(3 * k)])';
    emissions[k] = (-0.5 * square((y - mu[k]) / sigma) - log(sigma))';
  }
  forward = emissions[, 1];
  for (t in 2:N) {
    vector[3] next;
    for (k in 1:3) next[k] = log_sum_exp(forward + moves[, k]);
    forward = next + emissions[, t];
  }
  mu ~ normal(0, 5);
  sigma ~ normal(0, 2);
  odds ~ normal(0, 2);
  target += log_sum_exp(forward);
}
