data { int N; real dt; vector[2 * N] y; }
parameters { vector<lower=0>[4] rates; vector<lower=0>[2] start; real<lower=0> sigma; }
model {
  vector[4] k = dt * rates;
  vector[2 * N] path;
  real prey = start[1];
  real hunters = start[2];
  for (t in 1:N) {
    path[2 * t - 1] = prey * (1 + k[1] - k[2] * hunters);
    path[2 * t] = hunters * (1 - k[3] + k[4] * prey);
    prey = path[2 * t - 1];
    hunters = path[2 * t];
  }
  rates ~ lognormal(0, 0.5);
  start ~ lognormal(0, 1);
  sigma ~ std_normal();
  y ~ lognormal(log(path), sigma);
}
